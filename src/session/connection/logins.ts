import { Clock } from '../clock.js';

/** The logins that people are busy with. */
export class Logins {
  /** Stands still during any of them. */
  readonly clock = new Clock();
  /** How many there have been. */
  begun = 0;
  #open = 0;

  constructor(private readonly changed: () => void) {}

  get areOpen(): boolean {
    return this.#open > 0;
  }

  await<T>(login: Promise<T>): Promise<T> {
    const resume = this.clock.pause();
    this.begun++;
    if (++this.#open === 1) this.changed();
    return login.finally(() => {
      resume();
      if (--this.#open === 0) this.changed();
    });
  }
}
