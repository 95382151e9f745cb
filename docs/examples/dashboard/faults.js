import { $ } from './dom.js';

const ENTER_TOKEN = "Enter a valid token in the server's row.";

/** The library's advice names options in code. This page has fields for these. */
const ADVICE = {
  'bad-credentials': ENTER_TOKEN,
  'login-required': ENTER_TOKEN,
  timeout: 'To wait longer, raise the time limit.',
};

/** Takes an `McpError`, or the `lastError` of a server. */
export function explain({ message, reason, advice }) {
  return advice && ADVICE[reason] ? message.replace(advice, ADVICE[reason]) : message;
}

/** For a stream that fails: it has ended, so part of the page no longer follows the hub. */
export function reportBreakdown(error) {
  $('#refusal').textContent = `The page has stopped updating: ${error.message}. Reload it.`;
}
