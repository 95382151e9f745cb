import { FLAG, FUNCTION, objectWith } from '../protocol/check-options.js';
import { configError, McpError, refusal } from '../protocol/errors.js';
import { messageOf } from '../support/objects.js';
import { labelOf } from './http/address.js';
import { openDefaultFetch, SEES_ADDRESSES } from './http/default-fetch.js';
import type { FetchLike, Network } from './http/fetch.js';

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

/** The client's policy, if it has one. Throws for a rule that it would only seem to keep. */
export function enforceablePolicy(
  transport: { kind?: string; credentialSource?(client: { fetch?: FetchLike }): { mayHide: boolean } },
  client: { policy?: Policy; fetch?: FetchLike },
): Policy | undefined {
  const policy = client.policy && ownPolicy(client.policy);
  if (!policy || transport.kind === 'stdio') return policy;
  const source = transport.credentialSource?.(client);
  if (source) requireVisibleAddresses(policy, source.mayHide);
  else if (limitsUrls(policy) || policy.stdio === false)
    throw configError(
      'policy cannot be enforced on a custom transport, since the client cannot see what that starts or reaches',
    );
  return policy;
}

export function requireVisibleAddresses({ privateAddresses }: Policy, hasCustomFetch: boolean): void {
  if (privateAddresses !== false || (SEES_ADDRESSES && !hasCustomFetch)) return;
  const where = hasCustomFetch
    ? 'with a custom fetch, which makes its own connections'
    : 'on this platform, which hides the address that it connects to';
  throw configError(`policy.privateAddresses cannot be enforced ${where}`);
}

export function limitsUrls(policy: Policy | undefined): boolean {
  return policy?.allowUrl !== undefined || policy?.privateAddresses === false;
}

/** The given `fetch` or the default one, under the policy. Whoever uses it follows redirects by hand, so each step is judged. */
export async function openNetwork(given: {
  fetch?: FetchLike;
  policy?: Policy;
  background?: boolean;
}): Promise<Network> {
  const { fetch: custom, policy, background = false } = given;
  const network = custom ? { fetch: custom } : await openDefaultFetch(background, policy?.privateAddresses === false);
  if (!policy?.allowUrl) return network;
  const { fetch } = network;
  return {
    ...network,
    async fetch(url, init) {
      if (await allows(policy, url)) return fetch(url, { ...init, redirect: 'manual' });
      throw refusal('denied', `policy.allowUrl does not allow ${labelOf(new URL(url))}`);
    },
  };
}

async function allows({ allowUrl }: Policy, url: string): Promise<boolean> {
  try {
    return !allowUrl || (await allowUrl(new URL(url))) === true;
  } catch (cause) {
    if (cause instanceof McpError) throw cause;
    throw configError(`policy.allowUrl threw: ${messageOf(cause)}`, cause);
  }
}
