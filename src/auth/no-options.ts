import { configError } from '../protocol/errors.js';
import { fieldsOf } from '../support/objects.js';

/** For a factory that takes none. Ignoring a `prefix`, as the database stores take it, would mix users' logins. */
export function refuseOptions(subject: string, options: unknown): void {
  const [name] = Object.keys(fieldsOf(options));
  if (name) throw configError(`"${name}" is not an option here. ${subject} takes none.`);
}
