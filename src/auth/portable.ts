import { configError, type McpError } from '../protocol/errors.js';
import { isContainer, mapValues, type JsonObject } from '../support/objects.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';

/** The call that made a provider or a store, from which a worker thread can make its own. */
export type Portable =
  | { factory: 'bearer' | 'fileStore' | 'memoryStore'; value?: unknown }
  | { factory: 'oauth' | 'clientCredentials' | 'jwtBearer' | 'enterpriseManaged'; options: JsonObject };

const RECIPE = Symbol.for('rx-mcp.auth.recipe');

/** The recipe hides in a closure, so that not even `showHidden` logs a secret. */
export function withRecipe<T extends object>(made: T, recipe: Portable): T {
  return Object.defineProperty(made, RECIPE, { value: () => recipe });
}

/** Data for `fromPortable`. Throws where the provider depends on code of the application, other than a bearer function. */
export function toPortable(provider: AuthProvider): Portable {
  const recipe = recipeOf(provider, `The auth option is made by ${provider.madeBy}()`);
  if (!('options' in recipe)) return recipe;
  const options = mapStores(recipe.options, (store, name) =>
    recipeOf(store, `The auth option "${name}" is neither fileStore() nor memoryStore()`),
  );
  refuseFunctions(options, '');
  return { factory: recipe.factory, options };
}

export function mapStores(options: JsonObject, change: (store: unknown, name: string) => unknown) {
  return mapValues(options, (value, name) =>
    value && (name === 'store' || name === 'registrationStore') ? change(value, name) : value,
  );
}

function recipeOf(made: unknown, fault: string): Portable {
  const recipe = (made as { [RECIPE]?: () => Portable } | undefined)?.[RECIPE];
  if (!recipe) throw cannotCross(fault);
  return recipe();
}

function refuseFunctions(value: unknown, path: string): void {
  if (typeof value === 'function') throw cannotCross(`The auth option "${path}" is a function`);
  if (!isContainer(value)) return;
  for (const [key, item] of Object.entries(value)) refuseFunctions(item, path ? `${path}.${key}` : key);
}

function cannotCross(fault: string): McpError {
  const advice = "which cannot cross to the sync client's worker thread. Give plain data, or use the async client.";
  return configError(`${fault}, ${advice}`);
}
