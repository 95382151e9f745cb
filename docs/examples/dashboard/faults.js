import { $ } from './dom.js';

const ENTER_TOKEN = "Enter a valid token in the server's row";
const CHECK_SERVER = 'Check that it is an MCP server, and that it is not stuck';

/** By `reason`. It replaces the library's advice, which names options in code. */
const ADVICE = {
  'bad-credentials': ENTER_TOKEN,
  'login-required': ENTER_TOKEN,
  'wrong-endpoint': 'Check the address, which often ends in /mcp or /sse',
  'not-ready': CHECK_SERVER,
  timeout: CHECK_SERVER,
  'bad-option': 'This page has no setting for that',
  'bad-output': 'This is what the server sent',
};

/** Takes an `McpError`, or the `lastError` of a server. `better` has advice that holds only where it is shown. */
export function explain({ message, reason, advice }, better = {}) {
  const own = better[reason] ?? ADVICE[reason];
  return advice && own ? message.replace(advice, `${own}.`) : message;
}

/** For a stream that fails: it has ended, so part of the page no longer follows the hub. */
export function reportBreakdown(error) {
  $('#breakdown').textContent = `The page has stopped updating: ${error.message}. Reload it.`;
}
