import { Observable, Subject } from 'rxjs';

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
