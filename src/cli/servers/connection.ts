import { filter, Subscription } from 'rxjs';
import { McpHub, type HubOptions } from '../../hub/index.js';
import type { McpAsyncClient, McpClientOptions } from '../../index.js';
import { after } from '../../platform/timers.js';
import { asText } from '../../support/objects.js';
import { describeFault } from '../advice.js';
import { Failure, Status } from '../failure.js';
import type { Options } from '../invocation.js';
import { hideSecrets, say, sayFor } from '../terminal/stderr.js';
import { storedLogins } from './logins.js';
import { notStarted, type Target } from './target.js';

/** How long a server may be silent, unless `--timeout` or its entry says otherwise. */
const SILENCE = { list: 30_000, work: 600_000 };
const PATIENCE = 5000;

/** The servers of a target, started in a hub whose logs reach the user. */
export class Connection {
  readonly hub: McpHub;
  readonly #listening = new Subscription();

  constructor(
    readonly target: Target,
    private readonly options: Options,
    hubOptions?: HubOptions,
  ) {
    target.assertStartable();
    const mcpServers = Object.fromEntries(target.startable.map(({ name, entry }) => [name, entry]));
    this.hub = new McpHub(
      { mcpServers },
      {
        startupWait: Infinity,
        requestTimeout: SILENCE.list,
        clientOptions: (name) => this.#clientOptions(name),
        ...hubOptions,
      },
    );
    for (const client of this.#clients()) hideSecrets(client.getSession().reporter.redact);
    for (const server of target.servers) if (server.withheld) say(notStarted(server));
    target.startable.flatMap(({ warnings }) => warnings).forEach(say);
    this.#listen();
  }

  /** Tools or prompts under the names that the user knows them by. */
  named<Item extends { name: string; originalName: string }>(items: Item[]): Item[] {
    return this.target.origin.isDirect ? items.map((item) => ({ ...item, name: item.originalName })) : items;
  }

  /** The request options for work that may take long, such as a tool's. */
  patiently(server: string | undefined): { timeout: number } {
    const ofEntry = this.target.servers.find(({ name }) => name === server)?.entry.requestTimeout;
    return { timeout: (this.options.timeout ?? ofEntry ?? SILENCE.work) || Infinity };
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
    if (Object.values(this.hub.snapshot()).some(({ state }) => state === 'connected')) return;
    throw new Failure(this.#failures().join('\n'), Status.unavailable);
  }

  async close(): Promise<void> {
    this.#listening.unsubscribe();
    // Unlike a plain close, a drain has the cancellations reach the server first.
    await this.hub.promises.closeGracefully({ drain: 0 });
  }

  #clients(): McpAsyncClient[] {
    return this.target.startable.flatMap(({ name }) => this.hub.getClient(name) ?? []);
  }

  #clientOptions(name: string): McpClientOptions {
    const { timeout } = this.options;
    const server = this.target.servers.find((each) => each.name === name);
    const auth = server?.entry.url ? storedLogins({ account: server.account }) : undefined;
    return { requestTimeout: timeout, initializationTimeout: timeout, auth };
  }

  #failures(): string[] {
    return Object.entries(this.hub.snapshot()).flatMap(([name, { state, lastError }]) => {
      const verdict = state === 'connected' ? 'had a fault' : 'is not available';
      return lastError ? [`"${name}" ${verdict}: ${describeFault(lastError)}`] : [];
    });
  }

  #listen(): void {
    const { hub, options } = this;
    const logs$ = hub.logs$.pipe(filter(({ level }) => options.verbose || level !== 'debug'));
    const subscriptions = [
      logs$.subscribe(({ server, level, data }) => sayFor(server, `${level}: ${asText(data ?? '')}`)),
      after(PATIENCE).subscribe(() => this.#sayWhoIsLate()),
    ];
    if (options.verbose)
      subscriptions.push(
        hub.diagnostics$.subscribe(({ server, kind, message }) => sayFor(server, `${kind}: ${message}`)),
        hub.stderr$.subscribe(({ server, line }) => sayFor(server, line)),
      );
    for (const subscription of subscriptions) this.#listening.add(subscription);
  }

  #sayWhoIsLate(): void {
    const late = Object.entries(this.hub.snapshot()).filter(([, { state }]) => state === 'connecting');
    if (late.length > 0) say(`Still waiting for ${late.map(([name]) => name).join(', ')}…`);
  }
}
