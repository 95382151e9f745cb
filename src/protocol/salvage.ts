// Reads what it can from text that is not valid JSON.
import { isLongInteger } from '../support/json.js';
import type { RequestId } from './json-rpc.js';

/**
 * The JSON-RPC objects in a text where a newline went missing, such as `Loading...{…}` or `{…}{…}`.
 * An object behind a label, as in `Sending: {…}`, is a log of a message and not the message, so it is left out.
 */
export function embeddedObjects(text: string): string[] {
  if (!text.includes('"jsonrpc"')) return [];
  const found: string[] = [];
  let from = 0;
  for (let start = text.indexOf('{"'); start >= 0; start = text.indexOf('{"', from)) {
    const end = endOfObject(text, start);
    if (end < 0) break;
    const piece = text.slice(start, end);
    const isLogged = /([:=>]|\S[ \t]|\][ \t]*)$/.test(
      text.slice(Math.max(from, start - 8), start).replace(/\.\.\.\s*$/, ''),
    );
    if (!isLogged && piece.length < text.length && piece.includes('"jsonrpc"')) found.push(piece);
    from = end;
  }
  return found;
}

function endOfObject(text: string, start: number): number {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (inString) {
      if (char === '\\') at++;
      else if (char === '"') inString = false;
    } else if (char === '"') inString = true;
    else if (char === '{') depth++;
    else if (char === '}' && --depth === 0) return at + 1;
  }
  return -1;
}

const VERSION = String.raw`"jsonrpc"\s*:\s*"2\.0"`;
const ID = String.raw`"id"\s*:\s*(\d+|"[^"\\\p{Cc}]*")`;
const METHOD = String.raw`"method"\s*:\s*"[\w/]+"`;

/** Matches an object that reaches `member` past nothing but the version and `earlier`. */
const opening = (earlier: string, member: string) =>
  new RegExp(String.raw`^\s*\{\s*(?:(?:${VERSION}|${earlier})\s*,\s*)*${member}`, 'u');
const REPLY = opening(ID, String.raw`"(?:result|error)"\s*:`);
const REQUEST = opening(ID, METHOD);
const ID_FIRST = opening(METHOD, ID);
const ID_LAST = new RegExp(String.raw`,\s*${ID}\s*(?:,\s*${VERSION}\s*)?\}\s*$`, 'u');

/** The id of a reply that cannot be parsed, from its first and last characters. The client's ids are numbers. */
export function replyIdIn(head: string, tail: string): number | undefined {
  const id = REPLY.test(head) ? String(idIn(head, tail)) : '';
  return /^\d+$/.test(id) ? Number(id) : undefined;
}

/** The same for a request of the server's. */
export function requestIdIn(head: string, tail: string): RequestId | undefined {
  return REQUEST.test(head) && (head + tail).includes('"jsonrpc"') ? idIn(head, tail) : undefined;
}

function idIn(head: string, tail: string): RequestId | undefined {
  const id = (ID_FIRST.exec(head) ?? ID_LAST.exec(tail))?.[1];
  if (id === undefined) return undefined;
  if (id.startsWith('"')) return id.slice(1, -1);
  return isLongInteger(id) ? BigInt(id) : Number(id);
}
