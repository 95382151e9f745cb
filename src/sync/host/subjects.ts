// What a worker runs: one client, or one hub. What only some need loads on demand.
import { firstValueFrom } from 'rxjs';
import { McpAsyncClient } from '../../client/async-client.js';
import { unsent } from '../../protocol/errors.js';
import type { CloseOptions } from '../../session/options.js';
import { CLIENT_FACTS, HUB_FACTS, type Setup } from '../messages.js';
import type { Assembler } from './assembler.js';

export interface Subject {
  /** The client or hub itself, or the present client of one of the hub's servers. */
  target(server?: string): object;
  hasClient(server: string): boolean;
  /** Closes the target, and resolves to what that still knows. */
  close(options?: CloseOptions, server?: string): Promise<object | undefined>;
}

export function startSubject(setup: Setup, assembler: Assembler): Promise<Subject> {
  return (setup.kind === 'hub' ? startHub : startClient)(setup, assembler);
}

async function startClient({ servers, options }: Setup, assembler: Assembler): Promise<Subject> {
  const hasAuth = 'fields' in options && options.fields.some(([, part]) => 'provider' in part);
  const auth = hasAuth ? await loadAuth(assembler) : undefined;
  const client = new McpAsyncClient(assembler.assemble(servers), assembler.assemble(options));
  return {
    target: () => client,
    hasClient: () => false,
    close: (closing) => closeAndRecall(client, CLIENT_FACTS, closing, auth),
  };
}

async function startHub({ servers, options }: Setup, assembler: Assembler): Promise<Subject> {
  // `clientOptions` may come up with a provider at a time when nothing can be awaited.
  const [{ McpHub }, auth] = await Promise.all([import('../../hub/hub.js'), loadAuth(assembler)]);
  const hub = new McpHub(assembler.assemble(servers), assembler.assemble(options));

  return {
    target(server) {
      const target = server === undefined ? hub : hub.getClient(server);
      if (target) return target;
      throw unsent('closed', `The server "${server}" is not running in the hub.`);
    },
    hasClient: (server) => hub.getClient(server) !== undefined,
    async close(closing, server) {
      if (server === undefined) return closeAndRecall(hub, HUB_FACTS, closing, auth);
      const client = hub.getClient(server);
      return client && closeAndRecall(client, CLIENT_FACTS, closing, auth);
    },
  };
}

async function closeAndRecall<Fact extends string>(
  target: Record<Fact, () => unknown> & Pick<McpAsyncClient, 'closeGracefully'>,
  facts: readonly Fact[],
  options: CloseOptions | undefined,
  auth: { renewalsEnded(): Promise<unknown> } | undefined,
): Promise<object> {
  await firstValueFrom(target.closeGracefully(options));
  await auth?.renewalsEnded();
  return Object.fromEntries(facts.map((name) => [name, target[name]()]));
}

async function loadAuth(assembler: Assembler) {
  const auth = await import('../../auth/from-portable.js');
  assembler.makeProvider = auth.fromPortable;
  return auth;
}
