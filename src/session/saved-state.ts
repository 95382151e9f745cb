// Format 1 of what `saveState` gives. docs/services.md describes it, and spec/services/state-v1.json pins it.
import type { Implementation, ServerCapabilities, Tool } from '../protocol/types.js';
import { digestOf } from '../support/bytes.js';
import { attempt, isObject } from '../support/objects.js';

export const STATE_VERSION = 1;

/** Plain JSON without credentials. Store it whole: one that has been changed is not used. */
export interface ClientState extends Partial<Findings> {
  version: number;
  /** Digests of the server's address, of the fixed credentials, of what the client offered, and of all the rest. */
  server: string;
  credentials: string;
  offer: string;
  checksum: string;
}

/** What a client has found out about its server. */
export interface Findings {
  transport?: string;
  protocolVersion: string;
  /** `null` where the server gives none. It is left out where the session has ended. */
  sessionId?: string | null;
  /** The server refused the opening requests in nobody's name. A session in such a state was a user's, and is not resumed. */
  needsCaller?: boolean;
  capabilities?: ServerCapabilities;
  serverInfo?: Implementation;
  instructions?: string;
  tools?: Tool[];
}

/** What a state must have in common with the client that it is given to. */
export interface Holder {
  server: unknown;
  credentials: unknown;
  offer: unknown;
}

export function sealState(holder: Holder, findings: Findings | undefined): ClientState {
  const fields = JSON.parse(
    JSON.stringify({ version: STATE_VERSION, ...digestsOf(holder), ...findings }),
  ) as ClientState;
  return { ...fields, checksum: digestOf(fields) };
}

/** As much of `state` as holds for this holder, and why the rest does not. */
export function openState(state: unknown, holder: Holder, pinned?: string): { findings?: Findings; fault?: string } {
  if (!isObject(state)) return { fault: 'is no object, so it is not used. Parse it if it is JSON text' };
  if (Number(state.version) > STATE_VERSION) return { fault: 'is of a later version, so it is not used' };
  const intact = attempt(() => intactCopy(state));
  if (!intact) return { fault: 'is damaged, so it is not used' };
  const { version, server, credentials, offer, protocolVersion, ...rest } = intact;
  const own = digestsOf(holder);
  if (server !== own.server) return { fault: 'is for another server, so it is not used' };
  if (protocolVersion === undefined) return {};
  if (pinned && protocolVersion !== pinned) return { fault: `is not of the revision ${pinned}, so it is not used` };
  if (credentials !== own.credentials) {
    const fault = 'was saved with other credentials, so only its transport and revision are used';
    return { findings: { transport: rest.transport, protocolVersion }, fault };
  }
  if (offer === own.offer || !rest.sessionId) return { findings: { ...rest, protocolVersion } };
  const fault = 'is of a session that was offered other capabilities or roots, so a new one is opened';
  return { findings: { ...rest, protocolVersion, sessionId: undefined }, fault };
}

function intactCopy(state: object): Omit<ClientState, 'checksum'> | undefined {
  const { checksum, ...fields } = JSON.parse(JSON.stringify(state)) as ClientState;
  return fields.version === STATE_VERSION && checksum === digestOf(fields) ? fields : undefined;
}

function digestsOf({ server, credentials, offer }: Holder): Record<keyof Holder, string> {
  return { server: digestOf([server]), credentials: digestOf([credentials]), offer: digestOf([offer]) };
}
