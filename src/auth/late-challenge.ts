import { amend, McpError, shows } from '../protocol/errors.js';
import { messageOf } from '../support/objects.js';
import type { AuthClient, LateChallenge } from '../transport/http/auth-provider.js';
import { FOR_OAUTH } from '../transport/http/challenge.js';
import { parseChallenge } from './challenge.js';
import type { Credentials } from './credentials.js';

/** Gets the tokens that a failed tool asks for in its result. It fails only where the application has to begin a login. */
export async function meetChallenge(credentials: Credentials, late: LateChallenge, context: AuthClient): Promise<void> {
  const { result } = late;
  const texts = [result._meta?.['mcp/www_authenticate']].flat().filter((text) => typeof text === 'string');
  // Some servers put each in single quotes.
  const header = texts.map((text) => text.replace(/^'(.*)'$/s, '$1')).join(', ');
  if (!FOR_OAUTH.test(header)) return;
  try {
    await credentials.renewForTool(parseChallenge(header), late, context);
  } catch (error) {
    if (error instanceof McpError && shows(error, 'needs-login'))
      throw amend(error, { data: { ...(error.data as object), result } });
    context.report('auth', `The tool asks for another token, which could not be had. ${messageOf(error)}`);
  }
}
