import { amend, refusal, type McpError } from '../protocol/errors.js';
import { foldName, serverPrefix } from '../support/tool-names.js';
import { fingerprint } from './fingerprint.js';
import type { HubTool, WithheldTool } from './types.js';

/** The fingerprints that the application has approved. */
export class Pins {
  private readonly byName: Map<string, string>;
  private readonly byFoldedName: Map<string, string>;

  constructor(pinnedTools: Readonly<Record<string, string>> = {}) {
    const pins = Object.entries(pinnedTools);
    this.byName = new Map(pins);
    this.byFoldedName = new Map(pins.map(([name, pin]) => [foldName(name), pin]));
  }

  /** Whether any pin is for a tool of this server. A tool without one could then be a changed one under a new name. */
  cover(server: string): boolean {
    const prefixes = [`${server}__`, foldName(serverPrefix(server))];
    return [...this.byName.keys(), ...this.byFoldedName.keys()].some((name) =>
      prefixes.some((each) => name.startsWith(each)),
    );
  }

  /** Those of `tools` that have no pin or differ from it, by original name. */
  unapproved(tools: HubTool[]): Map<string, WithheldTool> {
    const unapproved = new Map<string, WithheldTool>();
    for (const tool of tools) {
      const { name, originalName } = tool;
      const present = fingerprint(tool);
      if (present !== this.of(tool)) unapproved.set(originalName, { name, originalName, fingerprint: present });
    }
    return unapproved;
  }

  /** Some frameworks show `a-b` as `a_b`, so a pin may be spelt either way. */
  private of({ name, server, originalName }: HubTool): string | undefined {
    return (
      this.byName.get(name) ?? this.byName.get(`${server}__${originalName}`) ?? this.byFoldedName.get(foldName(name))
    );
  }
}

export function whyWithheld({ name }: WithheldTool): string {
  return `The tool ${name} is withheld: it is new or has changed, so pinnedTools does not have its fingerprint.`;
}

export function withheldError(tool: WithheldTool): McpError {
  return amend(refusal('denied', whyWithheld(tool)), { data: { withheld: { ...tool } } });
}
