import { Observable, type Subscriber } from 'rxjs';

/**
 * Like a Subject, but it keeps its order: a value emitted from inside a subscriber waits until all have seen the
 * current one. It holds next to no memory while nobody listens.
 */
export class Broadcast<T> {
  private subscribers: Set<Subscriber<T>> | undefined;
  /** The subscribers as a list that does not change during a dispatch. */
  private audience: Subscriber<T>[] | undefined;
  private backlog: T[] | undefined;
  private dispatching = false;
  private completed = false;

  /** With an initial value, `latest$` starts with it. */
  constructor(private current?: T) {}

  get stream$(): Observable<T> {
    return new Observable((subscriber) => this.join(subscriber));
  }

  /** The value last dispatched, then all later ones. For broadcasts made with an initial value. */
  get latest$(): Observable<T> {
    return new Observable((subscriber) => {
      const { current, completed } = this;
      if (!completed) this.join(subscriber);
      this.exclusively(() => subscriber.next(current as T));
      if (completed) subscriber.complete();
    });
  }

  get observed(): boolean {
    return this.subscribers !== undefined;
  }

  next(value: T): void {
    if (this.completed) return;
    if (this.dispatching) return void (this.backlog ??= []).push(value);
    this.dispatching = true;
    this.dispatch(value);
    this.drain();
  }

  complete(): void {
    this.completed = true;
    if (!this.dispatching) this.drain();
  }

  private join(subscriber: Subscriber<T>): void {
    if (this.completed) return subscriber.complete();
    const subscribers = (this.subscribers ??= new Set()).add(subscriber);
    this.audience = undefined;
    subscriber.add(() => {
      subscribers.delete(subscriber);
      this.audience = undefined;
      if (this.subscribers?.size === 0) this.subscribers = undefined;
    });
  }

  private exclusively(work: () => void): void {
    if (this.dispatching) return work();
    this.dispatching = true;
    work();
    this.drain();
  }

  private dispatch(value: T): void {
    if (this.current !== undefined) this.current = value;
    if (this.subscribers) for (const subscriber of (this.audience ??= [...this.subscribers])) subscriber.next(value);
  }

  private drain(): void {
    if (this.backlog) for (const value of this.backlog) this.dispatch(value);
    this.backlog = undefined;
    this.dispatching = false;
    if (this.completed) this.subscribers?.forEach((subscriber) => subscriber.complete());
  }
}
