// A client or a hub, narrowed to the one server that an app belongs to.
import type { LiveList } from '../client/live-list.js';
import type { ClientSource } from '../client/source.js';
import { callHubTool } from '../hub/call-tool.js';
import { find } from '../hub/find.js';
import type { HostedServer } from '../hub/hosted-server.js';
import type { Servers } from '../hub/servers.js';
import { refusal, unsent } from '../protocol/errors.js';
import type { CallToolResult, Tool } from '../protocol/types.js';
import { isVisibleTo } from '../protocol/ui-meta.js';
import type { Call } from '../session/call.js';
import { excerpt, raise } from '../support/objects.js';

/** It takes the server's own names, which are the only ones that an app knows. */
export interface AppServer {
  /** The tool that has the app. */
  tool: Tool;
  /** The names of the tools that the app could call when it was found. */
  toolNames: string[];
  callTool(call: Call): Promise<CallToolResult>;
  client(call: Call): ClientSource;
}

export async function serverOfClient(client: ClientSource, opening: Call): Promise<AppServer> {
  async function lookUp(call: Call) {
    const view = await client.tools(call);
    return toolIn(view.listOf(nameIn(call)) as LiveList<Tool>, call);
  }
  const { tool, items } = await lookUp(opening);
  return {
    tool,
    toolNames: items.filter(isForApps).map(({ name }) => name),
    client: () => client,
    async callTool(call) {
      admit((await lookUp(call)).tool);
      return client.callTool(call);
    },
  };
}

export async function serverOfHub(servers: Servers, opening: Call): Promise<AppServer> {
  const server = servers.serverFor('tools', opening);
  const { originalName } = await find('tools', opening, server, true);
  const home = addressOf(server);
  const atHome = () =>
    addressOf(server) === home
      ? server
      : raise(unsent('closed', `The server "${server.name}" is no longer the one that this app came from.`));
  // The list that the hub shows to all may say something else of a tool than the caller's own.
  const lookUp = (call: Call) =>
    atHome()
      .require()
      .list('tools')
      .withOwn(call, async (list) => {
        await list.upToDate(call);
        return toolIn(list, call);
      });
  const { tool, items } = await lookUp({ ...opening, params: { name: originalName } });
  return {
    tool,
    toolNames: server.offer
      .view('tools', items)
      .items.filter(isForApps)
      .map((each) => each.originalName),
    client: (call) => atHome().handOver(call),
    async callTool(call) {
      const subject = call.caller.tally?.subject;
      if (subject) subject.server = server.name;
      const found = await lookUp(call);
      const name = server.offer.names.tools.add(found.items).safeName(found.tool.name);
      if (subject) subject.name = name;
      admit(found.tool);
      const admitAgain = async () => admit((await lookUp(call)).tool);
      return callHubTool({ ...call, params: { ...call.params, name } }, servers, admitAgain);
    },
  };
}

/** A hub's entry may be pointed at another server. New credentials or options leave it the same one. */
function addressOf(server: HostedServer): unknown {
  const [transport] = server.require().source.port.known.transports;
  return transport?.identity ? JSON.stringify(transport.identity().address) : server.definition.client.server;
}

/** `list` is current. A name that it lacks may still be newer, on a server that announces no changes. */
async function toolIn(list: LiveList<Tool>, call: Call) {
  const name = nameIn(call);
  if (!list.find(name)) await list.doubt(call, name);
  const tool = list.find(name);
  if (!tool) throw refusal('unknown-tool', `The server has no tool "${excerpt(name, 80)}".`);
  return { tool, items: list.items ?? [] };
}

function admit(tool: Tool): void {
  if (!isForApps(tool)) throw refusal('denied', `The tool "${excerpt(tool.name, 80)}" is not visible to apps.`);
}

const isForApps = (tool: Tool) => isVisibleTo('app', tool);
const nameIn = ({ params }: Call) => String(params?.name);
