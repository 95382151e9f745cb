import { STATE_VERSION, type ClientState } from '../session/saved-state.js';
import { isObject } from '../support/objects.js';
import type { HubState } from './types.js';

/** The part of a hub's state for one server. What is no such state is passed on whole, for the client to say why not. */
export function partOf(state: unknown, server: string): ClientState | undefined {
  if (!isObject(state) || state.version !== STATE_VERSION || !isObject(state.servers)) return state as ClientState;
  return Object.hasOwn(state.servers, server) ? (state.servers[server] as ClientState) : undefined;
}

export function hubStateOf(parts: [server: string, state: ClientState | undefined][]): HubState {
  const saved = parts.filter((part): part is [string, ClientState] => part[1] !== undefined);
  return { version: STATE_VERSION, servers: Object.fromEntries(saved) };
}
