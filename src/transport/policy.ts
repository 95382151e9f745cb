import { FLAG, FUNCTION, objectWith } from '../protocol/check-options.js';
import { configError, McpError, refusal } from '../protocol/errors.js';
import { messageOf } from '../support/objects.js';
import { labelOf } from './http/address.js';
import type { FetchLike } from './http/fetch.js';
import { SEES_ADDRESSES } from './http/platform.js';

/** What is left out is allowed. */
export interface Policy {
  /** Whether a server may be a command. */
  stdio?: boolean;
  /** Whether a connection may go to an address that is not public: loopback, a private network, link-local and the like. */
  privateAddresses?: boolean;
  /** Asked before each HTTP request, also one that the server has led to. It goes ahead only on `true`. */
  allowUrl?(url: URL): boolean | PromiseLike<boolean>;
}

export const POLICY_RULE = objectWith('an object with no other names than stdio, privateAddresses and allowUrl', {
  stdio: FLAG,
  privateAddresses: FLAG,
  allowUrl: FUNCTION,
});

/** A copy, which its maker cannot change later. */
export function ownPolicy(policy: Policy): Policy {
  return { stdio: policy.stdio, privateAddresses: policy.privateAddresses, allowUrl: policy.allowUrl?.bind(policy) };
}

/** Allows only what both allow. */
export function bothPolicies(one: Policy, other: Policy): Policy {
  const allowUrl = async (url: URL) => (await allows(one, url.href)) && allows(other, url.href);
  return {
    stdio: one.stdio !== false && other.stdio !== false,
    privateAddresses: one.privateAddresses !== false && other.privateAddresses !== false,
    ...((one.allowUrl ?? other.allowUrl) && { allowUrl }),
  };
}

interface Judged {
  kind?: string;
  credentialSource?(client: { fetch?: FetchLike }): { mayHide: boolean };
}

/** The client's policy, if it has one. Throws for a rule that it would only seem to keep. */
export function enforceablePolicy(
  transport: Judged,
  client: { policy?: Policy; fetch?: FetchLike },
): Policy | undefined {
  const policy = client.policy && ownPolicy(client.policy);
  if (!policy || transport.kind === 'stdio') return policy;
  const guardsAddresses = policy.privateAddresses === false;
  if (!transport.credentialSource && (limitsUrls(policy) || policy.stdio === false))
    throw unenforceable('policy', 'on a custom transport, since the client cannot see what that starts or reaches');
  if (guardsAddresses && transport.credentialSource?.({ fetch: client.fetch }).mayHide)
    throw unenforceable('policy.privateAddresses', 'with a custom fetch, which makes its own connections');
  if (guardsAddresses && !SEES_ADDRESSES)
    throw unenforceable('policy.privateAddresses', 'on this platform, which hides the address that it connects to');
  return policy;
}

export function limitsUrls(policy: Policy | undefined): boolean {
  return policy?.allowUrl !== undefined || policy?.privateAddresses === false;
}

/** Whoever calls the result follows redirects by hand, so that each step comes through here. */
export function onlyAllowedUrls(fetch: FetchLike, policy: Policy | undefined): FetchLike {
  if (!policy?.allowUrl) return fetch;
  return async (url, init) => {
    if (!(await allows(policy, url))) throw forbidden(labelOf(new URL(url)), 'allowUrl');
    return fetch(url, { ...init, redirect: 'manual' });
  };
}

export function forbidden(what: string, rule: keyof Policy): McpError {
  return refusal('denied', `policy.${rule} does not allow ${what}`);
}

export function unenforceable(setting: string, where: string): McpError {
  return configError(`${setting} cannot be enforced ${where}`);
}

async function allows({ allowUrl }: Policy, url: string): Promise<boolean> {
  try {
    return !allowUrl || (await allowUrl(new URL(url))) === true;
  } catch (cause) {
    if (cause instanceof McpError) throw cause;
    throw configError(`policy.allowUrl threw: ${messageOf(cause)}`, cause);
  }
}
