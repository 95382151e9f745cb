/** A stream that is read by blocking. It collects values from when it is made, and leaving its loop unsubscribes. */
export interface BlockingIterator<Value> extends IterableIterator<Value> {
  /** How many values were dropped unread because the buffer was full, as of the last read. */
  readonly dropped: number;
  /** The next value, or `undefined` if none comes within `timeout` (default 0). The stream stays open. */
  poll(timeout?: number): Value | undefined;
  close(): void;
  [Symbol.dispose](): void;
}
