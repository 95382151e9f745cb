import type { HubOptions, HubPrompt, HubTool, McpHub } from '../hub/index.js';
import { nearest } from '../support/matching.js';
import { foldName } from '../support/tool-names.js';
import { didYouMean, Failure, Status } from './failure.js';
import type { Options } from './options.js';
import { Connection } from './servers/connection.js';
import { recordingEntries, type EntryMaker } from './servers/entries.js';
import { findTarget } from './servers/find-target.js';
import { findAccount } from './servers/logins.js';
import type { Target } from './servers/target.js';
import { questionHandlers, releaseKeyboard } from './terminal/questions.js';
import { showStatus } from './terminal/streams.js';

/** One run of a command: what was asked for, and what has to be closed afterwards. */
export class Run {
  readonly #connections: Connection[] = [];
  readonly #ended = new AbortController();
  #entryOf: EntryMaker | undefined;
  readonly signal = this.#ended.signal;

  constructor(
    readonly operands: string[],
    readonly options: Options,
  ) {}

  /** The servers that the command line points to, narrowed to those of `--server` and `names`. None is started. */
  async target(names: string[] = []): Promise<Target> {
    const target = await findTarget(this.options);
    this.#entryOf = await recordingEntries(this.options);
    const chosen = [...(this.options.server ?? []), ...names];
    await Promise.all(target.servers.map(findAccount));
    return chosen.length > 0 ? target.only(chosen) : target;
  }

  connect(target: Target, hubOptions?: HubOptions): Connection {
    if (this.signal.aborted) throw new Failure('The command was interrupted.');
    const connection = new Connection(target, this.options, hubOptions, this.#entryOf);
    this.#connections.push(connection);
    return connection;
  }

  /** Finds the tool or prompt that the user has named. Only its server is started, if the name tells which that is. */
  async lookUp<Item extends HubTool | HubPrompt>(
    target: Target,
    kind: 'tool' | 'prompt',
    name: string,
    listOf: (hub: McpHub) => Promise<Item[]>,
  ): Promise<{ connection: Connection; item: Item }> {
    const owner = target.ownerOf(name);
    const connection = this.connect(owner ? target.only([owner]) : target, questionHandlers());
    const items = await listOf(connection.hub);
    const item =
      items.find((each) => !target.isDirect && foldName(each.name) === foldName(name)) ??
      items.find(
        ({ server, originalName }) => (target.sole && name === originalName) || name === `${server}__${originalName}`,
      );
    if (item) return { connection, item };

    await connection.assertAvailable();
    const status = connection.reportFailures() || Status.usage;
    const known = connection.named(items);
    const names = known.map((each) => each.name);
    // The user may have left out the server's name.
    const ownName = nearest(
      name,
      known.map((each) => each.originalName),
    );
    const guess =
      nearest(name, names) ?? known.flatMap((each) => (each.originalName === ownName ? each.name : [])).join(' or ');
    // If the name was forgotten, this is an argument, whose value may be a secret.
    throw new Failure(`There is no ${kind} "${name.replace(/=.*/s, '=…')}". ${didYouMean(name, names, guess)}`, status);
  }

  /** Cancels what is under way, and resolves once the servers have heard of it and are shut down. */
  async end(): Promise<void> {
    this.#ended.abort();
    showStatus('');
    releaseKeyboard();
    // Unlike a plain close, a drain has the cancellations reach the server first.
    await Promise.all(this.#connections.map(({ hub }) => hub.promises.closeGracefully({ drain: 0 })));
  }
}

export const toolsOf = async ({ promises }: McpHub) => (await promises.listTools()).tools;
export const promptsOf = async ({ promises }: McpHub) => (await promises.listPrompts()).prompts;
