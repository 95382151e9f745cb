import { badOption } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import { sendable } from '../protocol/json-rpc.js';
import type { Root } from '../protocol/types.js';
import { snapshot } from '../support/objects.js';

/** The roots that a client offers. */
export class Roots {
  readonly #byUri: Map<string, Root>;

  constructor(
    given: readonly Root[],
    private readonly areOffered: boolean,
  ) {
    this.#byUri = new Map(given.map((root) => [checked(root).uri, sendable(root, 'root')]));
  }

  list(): Root[] {
    return snapshot([...this.#byUri.values()]);
  }

  require(): void {
    if (!this.areOffered) throw configError('this client offers no roots. Create it with roots: []');
  }

  add(root: Root): void {
    this.require();
    const { uri } = checked(root);
    if (this.#byUri.has(uri)) throw configError(`there is a root ${uri} already`);
    this.#byUri.set(uri, sendable(root, 'root'));
  }

  remove(uri: string): void {
    this.require();
    if (!this.#byUri.delete(uri)) throw configError(`there is no root ${uri}`);
  }
}

function checked(root: Root): Root {
  if (typeof root?.uri !== 'string') throw badOption('a root', "an object such as { uri: 'file:///project' }");
  // Servers refuse the whole list over one path, and tell nobody.
  if (!/^[a-z][a-z\d+.-]+:/i.test(root.uri))
    throw badOption(`the root ${root.uri}`, 'a URI. For a path, use pathToFileURL(path).href');
  return root;
}
