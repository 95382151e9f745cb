import { McpError } from '../protocol/errors.js';
import type { HttpFront, Stage } from './script.js';

export function httpFront(_stage: Stage, _type: 'http' | 'sse'): HttpFront {
  throw new McpError('unsupported', 'a browser cannot listen on a port. Give the fake server itself to the client');
}
