import type { AuthProvider } from '../transport/http/auth-provider.js';
import { bearer } from './bearer.js';
import { clientCredentials, enterpriseManaged, jwtBearer } from './machine.js';
import { oauth } from './oauth.js';
import { mapStores, type Portable } from './portable.js';
import { fileStore } from './store/file-store.js';
import { memoryStore } from './store/store.js';

export { renewalsEnded } from './token-keeper.js';

const FACTORIES = { bearer, oauth, clientCredentials, jwtBearer, enterpriseManaged, fileStore, memoryStore };

/** Makes the provider that `toPortable` described. */
export function fromPortable(data: Portable): AuthProvider {
  return make(data) as AuthProvider;
}

function make(data: Portable): unknown {
  // Each factory checks its own argument.
  const factory = FACTORIES[data.factory] as (argument: unknown) => unknown;
  return factory('options' in data ? mapStores(data.options, (store) => make(store as Portable)) : data.value);
}
