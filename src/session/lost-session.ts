import { firstValueFrom } from 'rxjs';
import { amend, isHandlerCode, namesLostSession, type McpError } from '../protocol/errors.js';
import type { Link } from './link.js';

/** Words that also fit a session that ended while the request was running. */
const ENDED = /terminated|closed/i;

/** What a ping said on each link where one is under way, or has shown that the session is lost. */
const inquiries = new WeakMap<Link, Promise<McpError | undefined>>();

/** Whether an error speaks of a lost session, though under a status or id that a tool's own failure could have too. */
export function hintsAtLostSession({ kind, message }: McpError): boolean {
  return (kind === 'remote' || kind === 'transport' || kind === 'auth') && namesLostSession(message);
}

export function isWorthChecking(link: Link, error: McpError): boolean {
  return (link.usable || inquiries.has(link)) && isSuspect(link, error) && !link.dialect.isOutdatedBy(error);
}

/** Some servers refuse a session that they have lost with a 400 that gives no reason. */
function isSuspect({ connection }: Link, error: McpError): boolean {
  const isBareRefusal = error.status === 400 && error.delivery === 'rejected' && connection.hasSession === true;
  return isBareRefusal || hintsAtLostSession(error);
}

/**
 * A ping runs no tool, so if it is refused in the same way, the session is what is wrong, and the link is retired.
 * Resolves to what that means for the request which got `error`.
 */
export async function checkSession(link: Link, error: McpError): Promise<Partial<McpError> | undefined> {
  if (!inquiries.has(link)) inquiries.set(link, inquire(link));
  const refusal = await inquiries.get(link);
  if (!refusal || refusal.code !== error.code || refusal.status !== error.status) return undefined;
  const mayHaveRun = ENDED.test(error.message) || isHandlerCode(error.code);
  return { kind: 'transport', transient: true, delivery: mayHaveRun ? 'unknown' : 'rejected' };
}

async function inquire(link: Link): Promise<McpError | undefined> {
  const refusal = await firstValueFrom(link.ask(link.dialect.frame({ method: 'ping' }))).then(
    () => undefined,
    (error: McpError) => (isSuspect(link, error) ? error : undefined),
  );
  if (refusal) link.retire(amend(refusal, { delivery: 'rejected' }));
  else inquiries.delete(link);
  return refusal;
}
