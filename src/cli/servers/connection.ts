import { McpHub, type HubOptions, type ServerStatus } from '../../hub/index.js';
import type { McpClientOptions } from '../../index.js';
import { after } from '../../platform/timers.js';
import { nearest, toolTimeoutOf } from '../../support/matching.js';
import { asText, filterFields } from '../../support/objects.js';
import { describeFailure, explain, Failure, Status, statusOf } from '../failure.js';
import type { Options } from '../options.js';
import { keptEntry } from '../sessions/kept-server.js';
import { redactors, say, sayFor } from '../terminal/streams.js';
import { storedLogins } from './logins.js';
import { plainEntry, type EntryMaker } from './entries.js';
import { notStarted, type Server, type Target } from './target.js';

/** How long a server may be silent, unless `--timeout` or its entry says otherwise. */
export const SILENCE = { list: 30_000, work: 600_000 };
const PATIENCE = 5000;

/** The servers of a target, started in a hub whose logs reach the user. */
export class Connection {
  readonly hub: McpHub;

  constructor(
    readonly target: Target,
    readonly options: Options,
    hubOptions?: HubOptions,
    entryOf: EntryMaker = (server) => keptEntry(server, options) ?? plainEntry(server),
  ) {
    target.assertStartable();
    const { timeout, verbose } = options;
    const { startable } = target;
    function clientOptions(name: string): McpClientOptions {
      const { entry, account, client } = target.servers[target.names.indexOf(name)] as Server;
      return {
        requestTimeout: timeout,
        initializationTimeout: timeout,
        auth: entry.url ? storedLogins({ ...client, account }) : undefined,
      };
    }
    const hub = new McpHub(
      {
        mcpServers: Object.fromEntries(startable.map((each) => [each.name, entryOf(each, startable)])),
      },
      { startupWait: Infinity, requestTimeout: SILENCE.list, clientOptions, ...hubOptions },
    );
    this.hub = hub;
    for (const client of startable.flatMap(({ name }) => hub.getClient(name) ?? []))
      redactors.push(client.getSource().port.reporter.redact);
    target.servers
      .filter(({ withheld }) => withheld)
      .map(notStarted)
      .forEach(say);
    startable.flatMap(({ warnings }) => warnings).forEach(say);

    hub.logs$.subscribe(({ server, level, data }) => {
      if (verbose || level !== 'debug') sayFor(server, `${level}: ${asText(data ?? '')}`);
    });
    if (verbose) {
      hub.diagnostics$.subscribe(({ server, kind, message }) => sayFor(server, `${kind}: ${message}`));
      hub.stderr$.subscribe(({ server, line }) => sayFor(server, line));
    }
    after(PATIENCE).subscribe(() => {
      const late = this.#serversThatAre('connecting').join(', ');
      if (late) say(`Still waiting for ${late}…`);
    });
  }

  /** Tools or prompts under the names that the user knows them by. */
  readonly named = <Item extends { name: string; originalName: string }>(items: Item[]): Item[] =>
    this.target.isDirect ? items.map((item) => ({ ...item, name: item.originalName })) : items;

  /** The request options for work that may take long, such as a tool's. */
  patiently(server: string | undefined, tool?: string): { timeout: number } {
    const { requestTimeout, toolTimeouts = {} } = this.target.servers.find(({ name }) => name === server)?.entry ?? {};
    const ofTool = tool === undefined ? undefined : toolTimeoutOf(toolTimeouts, tool, String(server));
    return { timeout: (this.options.timeout ?? ofTool ?? requestTimeout ?? SILENCE.work) || Infinity };
  }

  /** Says which servers or lists have failed, and gives the exit status. Call it after a list, which waits for them all. */
  reportFailures(): number {
    const failures = this.#failures();
    failures.forEach(say);
    return failures.length > 0 ? Status.unavailable : Status.ok;
  }

  /** Waits until each server works or has failed, and throws if none works. */
  async assertAvailable(): Promise<void> {
    // A server counts as connected only once its tools are listed.
    await this.hub.promises.listTools();
    if (this.#serversThatAre('connected').length > 0) return;
    throw new Failure(this.#failures().join('\n'), Status.unavailable);
  }

  /** Runs `work` with the server to ask for a resource. That is left to the hub where only a template can tell. */
  async withResource<T>(uri: string, work: (server?: string) => Promise<T>): Promise<T> {
    const { sole } = this.target;
    const listed = async () => {
      const { resources } = await this.hub.promises.listResources();
      await this.assertAvailable();
      return resources;
    };
    const offering = sole
      ? [sole]
      : [...new Set((await listed()).flatMap((each) => (each.uri === uri ? each.server : [])))];
    if (!sole) this.reportFailures();
    if (offering.length > 1) throw new Failure(`${offering.join(' and ')} offer that resource. Choose with --server.`);
    return work(offering[0]).catch(async (error) => {
      const uris = (await listed()).map((each) => each.uri);
      const meant = !uris.includes(uri) && nearest(uri, uris);
      throw meant ? new Failure(`${explain(error)}\nDid you mean ${meant}?`, statusOf(error)) : error;
    });
  }

  #serversThatAre(state: ServerStatus['state']): string[] {
    return Object.keys(filterFields(this.hub.snapshot(), (status) => status.state === state));
  }

  #failures(): string[] {
    return Object.entries(this.hub.snapshot()).flatMap(([name, { state, lastError }]) => {
      const verdict = state === 'connected' ? 'had a fault' : 'is not available';
      return lastError ? [`"${name}" ${verdict}: ${describeFailure(lastError)}`] : [];
    });
  }
}
