// A recording on disk. It is a stored format: `spec/testing/recordings` has files that must keep replaying.
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { configError, McpError } from '../../protocol/errors.js';
import { withoutBigInts } from '../../support/json.js';
import { isObject, itemsOf, mapValues, messageOf, parseObject, type JsonObject } from '../../support/objects.js';
import { redactData } from '../../support/secrets.js';
import { decodeText } from '../../support/text-file.js';

const HEADER = { recording: 'rx-mcp', version: 1 };

/** Something that the server did for a request: a notification, a request of its own, or the outcome. */
export interface Step {
  method?: string;
  params?: JsonObject;
  /** Only a request of the server's has one. It is `null` if the client refused. */
  answer?: unknown;
  result?: unknown;
  error?: unknown;
  /** The transport's error. */
  failure?: McpError;
}

/** A request or notification of the client's, and what followed from it. */
export interface Exchange {
  method: string;
  params?: JsonObject;
  steps: Step[];
}

export interface Recording {
  /** The traits of the transport that decide what a client sends. */
  connection?: JsonObject;
  /** In the order that they were sent. */
  exchanges: Exchange[];
}

export function absolute(path: string | URL): string {
  try {
    return typeof path === 'string' ? resolve(path) : fileURLToPath(path);
  } catch {
    throw configError('the path of a recording must be a string or a file: URL');
  }
}

/** Replaces the file, and gives the way to add a line. Each is written at once, so that a crash loses none. */
export function startFile(file: string): (line: object, redact: (text: string) => string) => void {
  function put(flag: 'w' | 'a', line: object): void {
    try {
      writeFileSync(file, `${JSON.stringify(line)}\n`, { flag });
    } catch (cause) {
      const details = { cause, delivery: flag === 'w' ? 'not-sent' : 'unknown' } as const;
      throw new McpError('config', `the recording ${file} cannot be written: ${messageOf(cause)}`, details);
    }
  }
  put('w', HEADER);
  return (line, redact) =>
    put(
      'a',
      mapValues(withoutBigInts({ ...line }), (value) => redactData(value, redact)),
    );
}

export function readFile(file: string): Recording {
  const exchanges: Record<number, Exchange> = {};
  let connection: JsonObject | undefined;
  let hasHeader = false;
  for (const [index, text] of linesOf(file).entries()) {
    if (!text.trim()) continue;
    // The line is not shown: in a file that is no recording it may be a secret.
    const broken = (fault: string) => configError(`${file}, line ${index + 1}: ${fault}`);
    const line = parseObject(text) ?? {};
    const { request, method, version } = line;
    const owners = itemsOf(line.for).map((number) => exchanges[Number(number)]);
    if (!hasHeader) {
      if (line.recording !== HEADER.recording) throw broken('this is not the start of a recording');
      if (version !== HEADER.version)
        throw broken(`the recording has version ${Number(version)}, and this rx-mcp reads version ${HEADER.version}`);
      hasHeader = true;
    } else if (isObject(line.connection)) connection = line.connection;
    else if (typeof request === 'number' && typeof method === 'string' && !exchanges[request])
      exchanges[request] = { ...line, method, steps: [] };
    else if (owners.length > 0 && owners.every((owner) => owner !== undefined) && isStep(line))
      for (const { steps } of owners) steps.push(line);
    else throw broken('this line of the recording is broken. Remove it, or record again');
  }
  if (!hasHeader) throw configError(`the recording ${file} is empty`);
  return { connection, exchanges: Object.values(exchanges) };
}

function isStep(line: JsonObject): boolean {
  return typeof line.method === 'string' || 'result' in line || 'error' in line || isObject(line.failure);
}

function linesOf(file: string): string[] {
  try {
    return decodeText(readFileSync(file)).split('\n');
  } catch (cause) {
    throw configError(`the recording ${file} cannot be read: ${messageOf(cause)}`, cause);
  }
}
