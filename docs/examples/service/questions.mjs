import { randomUUID } from 'node:crypto';

/** The questions that wait for their users. */
export class Questions {
  #open = new Map();

  /** Shows a question by `show`, and resolves to the user's answer. */
  ask(user, { message, requestedSchema }, show, signal) {
    const id = randomUUID();
    signal.addEventListener('abort', () => this.#open.delete(id));
    show({ id, message, requestedSchema });
    return new Promise((resolve) => this.#open.set(id, { user, resolve }));
  }

  /** Whether the question was open, and this user's. */
  answer(user, id, content) {
    const question = this.#open.get(id);
    if (question?.user !== user) return false;
    this.#open.delete(id);
    question.resolve({ action: 'accept', content });
    return true;
  }
}
