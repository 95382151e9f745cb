import { Observable, Subject, type Subscriber } from 'rxjs';

/** Like a Subject, but it keeps its order: a value emitted from inside a subscriber waits until all have seen the current one. */
export class Broadcast<T> {
  /** Both are made on first use. A client has a dozen broadcasts, and most never have a subscriber. */
  #subscribers: Set<Subscriber<T>> | undefined;
  #backlog: T[] | undefined;
  /** A copy of the subscribers, since one that joins during a dispatch is too late for its value. */
  #audience: Subscriber<T>[] | undefined;
  #dispatching = false;
  #completed = false;
  #current: T | undefined;

  /** With an initial value, `latest$` starts with it. */
  constructor(initial?: T) {
    this.#current = initial;
  }

  get stream$(): Observable<T> {
    return new Observable((subscriber) => this.#join(subscriber));
  }

  /** The value last dispatched, then all later ones. For broadcasts made with an initial value. */
  get latest$(): Observable<T> {
    return new Observable((subscriber) => {
      const completed = this.#completed;
      if (!completed) this.#join(subscriber);
      this.#exclusively(() => subscriber.next(this.#current as T));
      if (completed) subscriber.complete();
    });
  }

  get observed(): boolean {
    return Boolean(this.#subscribers?.size);
  }

  next(value: T): void {
    if (this.#completed) return;
    if (this.#dispatching) {
      this.#backlog ??= [];
      this.#backlog.push(value);
      return;
    }
    this.#dispatching = true;
    this.#dispatch(value);
    this.#drain();
  }

  complete(): void {
    this.#completed = true;
    if (!this.#dispatching) this.#drain();
  }

  #join(subscriber: Subscriber<T>): void {
    if (this.#completed) return subscriber.complete();
    this.#subscribers ??= new Set();
    this.#subscribers.add(subscriber);
    this.#audience = undefined;
    subscriber.add(() => {
      this.#subscribers?.delete(subscriber);
      this.#audience = undefined;
    });
  }

  #exclusively(work: () => void): void {
    if (this.#dispatching) return work();
    this.#dispatching = true;
    work();
    this.#drain();
  }

  #dispatch(value: T): void {
    if (this.#current !== undefined) this.#current = value;
    this.#audience ??= [...(this.#subscribers ?? [])];
    for (const subscriber of this.#audience) subscriber.next(value);
  }

  #drain(): void {
    if (this.#backlog) for (const value of this.#backlog) this.#dispatch(value);
    this.#backlog = undefined;
    this.#dispatching = false;
    if (this.#completed) for (const subscriber of this.#subscribers ?? []) subscriber.complete();
  }
}

/** A Subject for a public object to hold. Unlike a Subject, it does not lead whoever inspects it to its subscribers. */
export class Inlet<T> {
  readonly #subject = new Subject<T>();
  readonly stream$ = new Observable<T>((subscriber) => this.#subject.subscribe(subscriber));

  next(value: T): void {
    this.#subject.next(value);
  }

  error(error: unknown): void {
    this.#subject.error(error);
  }

  complete(): void {
    this.#subject.complete();
  }
}
