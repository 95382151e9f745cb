// The two opening requests, and the dialect that each success leads to.
import { firstValueFrom, takeUntil } from 'rxjs';
import { conform } from '../../protocol/conform.js';
import type { McpError } from '../../protocol/errors.js';
import { initializeResult } from '../../protocol/schemas.js';
import type { InitializeResult } from '../../protocol/types/index.js';
import { HANDSHAKE_VERSIONS, Meta, STATELESS_VERSION } from '../../protocol/versions.js';
import { isObject, textOf, type JsonObject } from '../../support/objects.js';
import type { Framed } from '../dialects/dialect.js';
import { HandshakeDialect } from '../dialects/handshake-dialect.js';
import { envelopeFor, frameStateless, StatelessDialect } from '../dialects/stateless-dialect.js';
import type { Link } from '../link.js';
import { nothingShared, refusesVersion, supportedIn, versionToOfferNext, type Outcome } from './classify.js';

const OLDEST = '2024-11-05';

export function discover(link: Link): Promise<Outcome> {
  return outcomeOf(link, {
    ...frameStateless(link, envelopeFor(link), { method: 'server/discover' }),
    announcesCancel: false,
  });
}

/** Offers older revisions as long as the server refuses the newer ones. */
export async function initialize(link: Link, offered: string = HANDSHAKE_VERSIONS[0]): Promise<Outcome> {
  const { settings, inputs } = link.scope;
  const { elicitation } = inputs.capabilities;
  // The same as `{ form: {} }`, which servers from before that field may refuse.
  const capabilities =
    elicitation && !elicitation.url ? { ...inputs.capabilities, elicitation: {} } : inputs.capabilities;
  const params = { protocolVersion: offered, capabilities, clientInfo: settings.clientInfo };
  const outcome = await outcomeOf(link, {
    method: 'initialize',
    params,
    options: { resumable: true },
    announcesCancel: false,
  });
  const older = outcome.error && !settings.protocolVersion && versionToOfferNext(outcome.error, offered);
  return older ? initialize(link, older) : outcome;
}

export function adoptStateless(link: Link, result: JsonObject): void {
  const serverInfo = (isObject(result._meta) && result._meta[Meta.serverInfo]) || result.serverInfo;
  link.dialect = new StatelessDialect(
    link,
    describe(link, { ...result, serverInfo, protocolVersion: STATELESS_VERSION }),
  );
}

export async function adoptHandshake(link: Link, result: unknown): Promise<void> {
  const { settings, report } = link.scope;
  const fields = isObject(result) ? result : {};
  if (fields.protocolVersion == null) report('malformed', 'the initialize result names no protocolVersion');
  const protocolVersion = textOf(fields.protocolVersion ?? settings.protocolVersion ?? OLDEST);
  const acceptable: readonly string[] = settings.protocolVersion ? [settings.protocolVersion] : HANDSHAKE_VERSIONS;
  if (!acceptable.includes(protocolVersion)) throw nothingShared([protocolVersion], settings.protocolVersion);
  const dialect = (link.dialect = new HandshakeDialect(link, describe(link, { ...fields, protocolVersion })));
  await firstValueFrom(dialect.start().pipe(takeUntil(link.ended$)), { defaultValue: undefined });
}

/** For plain JSON-RPC servers, which have no opening at all. */
export function adoptBare(link: Link): void {
  link.scope.report('negotiation', 'the server does not implement initialize, so requests are sent without it');
  link.dialect = new HandshakeDialect(link, describe(link, { protocolVersion: OLDEST }));
}

/** The error for a refused opening request. */
export function refusal(link: Link, error: McpError): McpError {
  return refusesVersion(error) ? nothingShared(supportedIn(error), link.scope.settings.protocolVersion) : error;
}

function describe({ scope }: Link, fields: JsonObject): InitializeResult {
  const declared = isObject(fields.capabilities) ? Object.entries(fields.capabilities) : [];
  const capabilities = Object.fromEntries(declared.map(([name, value]) => [name, value === true ? {} : value]));
  const server = conform<Partial<InitializeResult>>(
    initializeResult,
    { ...fields, capabilities },
    'self-description',
    scope.report,
  );
  return { ...server, serverInfo: { name: scope.label, version: '', ...server.serverInfo } } as InitializeResult;
}

/** Waits without a timeout of its own: the start-up deadline covers it. */
function outcomeOf(link: Link, framed: Framed): Promise<Outcome> {
  return new Promise((resolve) => {
    link.start(link.scope.nextId(), framed, {
      opening: true,
      resolve: (result) => resolve({ result }),
      reject: (error) => resolve({ error }),
    });
  });
}
