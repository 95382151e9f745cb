/** A stream that is read by blocking. It collects values from when it is made, and leaving its loop unsubscribes. */
export interface BlockingIterator<Value> extends IterableIterator<Value> {
  /** With `overflow: 'drop-oldest'`: how many values were dropped unread, as of the last read. */
  readonly dropped: number;
  /** The next value, or `undefined` if none comes within `timeout` (default 0). The stream stays open. */
  poll(timeout?: number): Value | undefined;
  close(): void;
  [Symbol.dispose](): void;
}
