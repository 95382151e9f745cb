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

/**
 * Values by request id. Not a Map: one that is added to and deleted from all the time keeps what it once held alive
 * through minor garbage collections, and stdio-parallel takes 21% longer.
 */
export class IdTable<Value> {
  size = 0;
  private byId: Record<number, Value> = {};

  get(id: unknown): Value | undefined {
    return typeof id === 'number' ? this.byId[id] : undefined;
  }

  /** `id` must be new. */
  add(id: number, value: Value): void {
    this.byId[id] = value;
    this.size++;
  }

  delete(id: number): void {
    if (!(id in this.byId)) return;
    if (--this.size === 0) this.byId = {};
    else delete this.byId[id];
  }

  /** A copy, in the order of the ids. */
  values(): Value[] {
    return Object.values(this.byId);
  }
}

const LOOSE_PIECES = 1024;

/** Collects the pieces of a long message. A tiny piece costs far more memory than it holds, so runs of them are joined. */
export class Pile<Piece extends { length: number }> {
  size = 0;
  private joined: Piece[] = [];
  private loose: Piece[] = [];

  constructor(private readonly join: (pieces: Piece[]) => Piece) {}

  add(piece: Piece): void {
    this.size += piece.length;
    if (this.loose.push(piece) < LOOSE_PIECES) return;
    this.joined.push(this.join(this.loose));
    this.loose = [];
  }

  get pieces(): Piece[] {
    return [...this.joined, ...this.loose];
  }

  /** Empties the pile. */
  take(): Piece[] {
    const { pieces } = this;
    this.joined = [];
    this.loose = [];
    this.size = 0;
    return pieces;
  }
}
