import type { Capability } from '../../protocol/methods.js';
import { missing } from '../connection/watch.js';
import { lacks, type Dialect } from '../dialects/dialect.js';
import type { OpenRequest } from './open-request.js';

/** For a capability that the server did not offer when it was last asked. Rejects unless it does by now, to this caller. */
export async function requireCapability<Value>(
  request: OpenRequest<Value>,
  dialect: Dialect,
  mayCredentialsDiffer: boolean,
): Promise<void> {
  const { caller, options } = request.plan;
  const capability = request.plan.capability as Capability;
  const hasOwnCredentials = mayCredentialsDiffer || Boolean(options.headers);
  const server = await request.waitFor(dialect.describeFor(caller, options.headers, hasOwnCredentials));
  if (lacks(server, capability)) throw missing(capability);
}
