import type { Secrets } from '../support/secrets.js';

/** A result is handed over as it came. An error that is made of it later must still hide its client's secrets. */
export const secretsOfResults = new WeakMap<object, Secrets>();
