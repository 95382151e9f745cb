import type { HubPrompt, HubTool, McpHub } from '../../hub/index.js';
import { nearest } from '../../support/nearest.js';
import { foldName } from '../../support/tool-names.js';
import { Failure, Status } from '../failure.js';
import type { Run } from '../run.js';
import { didYouMean } from '../suggest.js';
import { questionHandlers } from '../terminal/questions.js';
import type { Connection } from './connection.js';
import type { Target } from './target.js';

interface Kinds {
  tool: HubTool;
  prompt: HubPrompt;
}

const LISTS: { [Kind in keyof Kinds]: (hub: McpHub) => Promise<Kinds[Kind][]> } = {
  tool: async (hub) => (await hub.promises.listTools()).tools,
  prompt: async (hub) => (await hub.promises.listPrompts()).prompts,
};

/** Finds the tool or prompt that the user has named. Only its server is started, if the name tells which that is. */
export async function lookUp<Kind extends keyof Kinds>(
  run: Run,
  target: Target,
  kind: Kind,
  name: string,
): Promise<{ connection: Connection; item: Kinds[Kind] }> {
  const owner = target.ownerOf(name) ?? likelyOwner(target, name);
  const connection = run.connect(owner === undefined ? target : target.only([owner]), questionHandlers());
  const items = await LISTS[kind](connection.hub);

  const byHubName = target.origin.isDirect ? undefined : items.find((item) => foldName(item.name) === foldName(name));
  const byOwnName = target.sole === undefined ? undefined : items.find((item) => item.originalName === name);
  const byBothNames = items.find((item) => `${item.server}__${item.originalName}` === name);
  const item = byHubName ?? byOwnName ?? byBothNames;
  if (item) return { connection, item };

  await connection.assertAvailable();
  const status = connection.reportFailures() || Status.usage;
  // If the name was forgotten, this is an argument, whose value may be a secret.
  const shown = name.replace(/=.*/s, '=…');
  throw new Failure(`There is no ${kind} "${shown}". ${suggest(name, connection.named(items))}`, status);
}

/** For a name whose server is mistyped, or is followed by another separator. A lone server is the one anyway. */
function likelyOwner(target: Target, name: string): string | undefined {
  const [, prefix] = /^(.+?)(?:__|[./:])/.exec(name) ?? [];
  if (prefix === undefined || target.sole !== undefined) return undefined;
  return nearest(
    prefix,
    target.servers.map((server) => server.name),
  );
}

/** The user may have left out the server's name. */
function suggest(name: string, items: (HubTool | HubPrompt)[]): string {
  const names = items.map((item) => item.name);
  const ownName = nearest(
    name,
    items.map((item) => item.originalName),
  );
  const byOwnName = items.filter((item) => item.originalName === ownName).map((item) => item.name);
  return didYouMean(name, names, nearest(name, names) ?? (byOwnName.join(' or ') || undefined));
}
