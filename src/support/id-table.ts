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
