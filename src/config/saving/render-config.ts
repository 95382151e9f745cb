import { configError } from '../../protocol/errors.js';
import { isObject } from '../../support/objects.js';
import { formatOfFile, writeDocument } from '../document.js';
import { Concealer } from '../expanded-values.js';
import { machine } from '../machine.js';
import { originsOf, sourceOf, type Source } from '../origin.js';
import { describeFault, readSource, realPathOf, scopeOf } from '../parse-config.js';
import { isDoubtful } from '../remarks.js';
import { mapLeaves } from '../tree.js';
import type { ConfigOptions, McpConfig } from '../types.js';
import { changesOf, noteSaved } from './changes.js';
import { assertData, assertMeant, forServer, ServerFault } from './checks.js';
import { writeServers } from './write-servers.js';

export type SavableConfig = Pick<McpConfig, 'mcpServers'> & Partial<McpConfig>;

interface Rendered {
  text: string;
  /** To be called once the text is written. */
  saved(): void;
}

/** The new text of `file`, which now holds `present`. */
export function renderConfig(config: SavableConfig, file: string, present: string): Rendered {
  if (!isObject(config?.mcpServers)) throw configError('A config to save needs an "mcpServers" object.');
  try {
    return render(config, file, present);
  } catch (fault) {
    if (!(fault instanceof ServerFault)) throw fault;
    throw configError(`${file} was not saved: ${describeFault(fault.server, fault.field, fault.message)}`);
  }
}

function render(config: SavableConfig, file: string, present: string): Rendered {
  const servers = new Map(Object.entries(config.mcpServers).filter(([, entry]) => entry !== undefined));
  for (const [name, entry] of servers) forServer(name, () => assertData(entry));
  const source = sourceOf(config);
  const sources = [source, ...[...servers.values()].flatMap(originsOf).map((each) => each.source)];
  const path = realPathOf(file);
  const ofThisFile = sources.find((each) => each?.path === path);
  const options = optionsFor(file, ofThisFile, source);
  const target = readSource(present, options).source;
  const { layout } = target;
  if (layout.unreadKind || (!ofThisFile && isDoubtful(layout))) {
    const what = layout.unreadKind ?? 'a file of other settings, with no key such as "mcpServers"';
    throw configError(`${file} was not saved: it is ${what}.`);
  }

  // A file that is gone has no changes of others to keep.
  const loaded = present.trim() ? ofThisFile : undefined;
  const save = {
    source,
    loaded,
    target,
    scope: scopeOf(layout, layout.host, options),
    concealer: new Concealer(present),
  };
  const changes = changesOf(servers, save);
  const tree = mapLeaves(layout.tree);
  writeServers(tree, changes, target, save.scope);
  const text = writeDocument(target.document, layout.treesFor(tree), file);

  const after = text === present ? target : readSource(text, options).source;
  for (const [name, change] of changes) {
    const seen = loaded?.entries.has(name) ? target.entries.get(name) : undefined;
    if (change) forServer(name, () => assertMeant(change, after.entries.get(name), seen));
  }
  return { text, saved: () => noteSaved(servers, changes, { ...save, loaded: ofThisFile }, after) };
}

/** The file is read as it was loaded, or else with the variables of the config that goes into it. */
function optionsFor(file: string, ofThisFile: Source | undefined, source: Source | undefined): ConfigOptions {
  if (ofThisFile) return { ...ofThisFile.options, file, format: ofThisFile.document.format };
  const { expand, inputs, env } = source?.options ?? {};
  return { expand, inputs, env: env ?? machine.env(), file, format: formatOfFile(file) };
}
