/**
 * What a failure suggests. Whoever meets a status, an exit code or a server's words reads them once, into these, and
 * the session decides by them. None proves that a request did not run: only `delivery` says that.
 *
 * - `doubtful-session`: the server may no longer know the session
 * - `bare-refusal`: a request in a session was refused in a form that handlers do not use
 * - `lost-session`: the session counts as lost, though the request may have reached its handler
 * - `ended-midway`: the words also fit a session that ended while the request ran
 * - `wrong-version`: the server objects to the protocol revision
 * - `wrong-transport`: the URL may speak the other HTTP transport
 * - `wrong-media-type`: the server objects to the `Content-Type`
 * - `wrong-credentials`: other credentials might have succeeded
 * - `needs-login`: a person has to log in, and nobody has been asked to
 * - `login-withheld`: a tentative request was refused, and would have opened a login
 * - `unavailable`: the server, or something in front of it, says that it is busy or away
 * - `redirect-loop`: the URL leads nowhere, whatever is sent to it
 * - `opaque`: a browser withheld the reason
 * - `stale-socket`: a kept-alive socket may have been closed just as it was used again, so a first connection is retried
 * - `exited`: the server's process ended
 * - `bystander`: the request went down with its connection, so the status, code and other signs are not about it
 */
export type Sign =
  | 'doubtful-session'
  | 'bare-refusal'
  | 'lost-session'
  | 'ended-midway'
  | 'wrong-version'
  | 'wrong-transport'
  | 'wrong-media-type'
  | 'wrong-credentials'
  | 'needs-login'
  | 'login-withheld'
  | 'unavailable'
  | 'redirect-loop'
  | 'opaque'
  | 'stale-socket'
  | 'exited'
  | 'bystander';

const WORDS: [Sign, RegExp][] = [
  [
    'doubtful-session',
    /(no valid|invalid|unknown|expired|missing|no such|no transport found for|not find)[\s\w-]{0,16}session|session.{0,80}(not found|invalid|expired|unknown|terminated|closed|required|not exist|no longer)|not initialized/i,
  ],
  ['ended-midway', /terminated|closed/i],
  ['wrong-version', /protocol.?version/i],
  ['wrong-media-type', /content.?type|media.?type/i],
];

export function signsInWords(text: string): Sign[] {
  const start = text.slice(0, 2000);
  return WORDS.filter(([, words]) => words.test(start)).map(([sign]) => sign);
}
