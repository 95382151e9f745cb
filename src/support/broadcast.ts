import { Observable, Subject } from 'rxjs';

/** A Subject that keeps its order: a value emitted from inside a subscriber waits until all have seen the current one. */
export class Broadcast<T> {
  private readonly subject = new Subject<T>();
  private readonly backlog: T[] = [];
  private dispatching = false;
  private completed = false;
  private current: T | undefined;

  readonly stream$: Observable<T> = this.subject.asObservable();

  /** With an `initial` value, `latest$` starts with it. */
  constructor(initial?: T) {
    this.current = initial;
  }

  /** The value last dispatched, then all later ones. For broadcasts made with an initial value. */
  get latest$(): Observable<T> {
    return new Observable((subscriber) => {
      const { current } = this;
      if (!this.completed) subscriber.add(this.subject.subscribe(subscriber));
      this.exclusively(() => subscriber.next(current as T));
      if (this.completed) subscriber.complete();
    });
  }

  get observed(): boolean {
    return this.subject.observed;
  }

  next(value: T): void {
    if (this.completed) return;
    if (this.dispatching) return void this.backlog.push(value);
    this.dispatching = true;
    this.dispatch(value);
    this.drain();
  }

  complete(): void {
    this.completed = true;
    if (!this.dispatching) this.subject.complete();
  }

  private exclusively(work: () => void): void {
    if (this.dispatching) return work();
    this.dispatching = true;
    work();
    this.drain();
  }

  private dispatch(value: T): void {
    if (this.current !== undefined) this.current = value;
    this.subject.next(value);
  }

  private drain(): void {
    if (this.backlog.length > 0) {
      for (const value of this.backlog) this.dispatch(value);
      this.backlog.length = 0;
    }
    this.dispatching = false;
    if (this.completed) this.subject.complete();
  }
}
