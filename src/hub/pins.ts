import { foldName, serverPrefix } from '../support/tool-names.js';
import type { HubTool } from './types.js';

/** The fingerprints that the application has approved, indexed once for all servers. */
export class Pins {
  readonly #byName: Map<string, string>;
  /** Some frameworks show `a-b` as `a_b`, so a pin may be spelt either way. */
  readonly #byFoldedName = new Map<string, string>();
  /** Each start of a name that ends in `__`, since a server's own name may have that in it too. */
  readonly #prefixes = new Set<string>();

  constructor(pinnedTools: Readonly<Record<string, string>> = {}) {
    this.#byName = new Map(Object.entries(pinnedTools));
    for (const [name, pin] of this.#byName) this.#byFoldedName.set(foldName(name), pin);
    for (const name of [...this.#byName.keys(), ...this.#byFoldedName.keys()])
      for (const { index } of name.matchAll(/(?<=__)/g)) this.#prefixes.add(name.slice(0, index));
  }

  /** Whether any is for a tool of this server. */
  cover(server: string): boolean {
    return this.#prefixes.has(`${server}__`) || this.#prefixes.has(foldName(serverPrefix(server)));
  }

  of({ name, server, originalName }: HubTool): string | undefined {
    const exact = this.#byName.get(name) ?? this.#byName.get(`${server}__${originalName}`);
    return exact ?? this.#byFoldedName.get(foldName(name));
  }
}
