/** A Map that keeps only the entries that were set last. */
export class Recent<Key, Value> extends Map<Key, Value> {
  readonly #most: number;

  constructor(most: number) {
    super();
    this.#most = most;
  }

  override set(key: Key, value: Value): this {
    this.delete(key);
    if (this.size === this.#most) this.delete(this.keys().next().value as Key);
    return super.set(key, value);
  }
}
