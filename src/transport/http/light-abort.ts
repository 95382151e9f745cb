type Listener = (this: unknown) => void;

/** What node-fetch and this package use of an `AbortSignal`. Node's own adds 13% to the time of a request. */
class LightSignal {
  aborted = false;
  listeners: Listener[] = [];

  addEventListener(_type: 'abort', listener: Listener): void {
    if (!this.listeners.includes(listener)) this.listeners.push(listener);
  }

  removeEventListener(_type: 'abort', listener: Listener): void {
    this.listeners = this.listeners.filter((each) => each !== listener);
  }
}

// node-fetch knows a signal, a polyfill's too, by the name of its class.
Object.defineProperty(LightSignal, 'name', { value: 'AbortSignal' });

export class LightAbortController implements AbortController {
  private readonly light = new LightSignal();
  readonly signal = this.light as unknown as AbortSignal;

  abort(): void {
    this.light.aborted = true;
    for (const listener of this.light.listeners.splice(0)) listener.call(this.signal);
  }
}
