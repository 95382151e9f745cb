import { McpError } from '../protocol/errors.js';
import type { Stage } from './stage.js';

export interface HttpFront {
  readonly url: string;
  open(): Promise<void>;
  close(): Promise<void>;
}

export function httpFront(_stage: Stage, _type: 'http' | 'sse'): HttpFront {
  throw new McpError('unsupported', 'a browser cannot listen on a port. Give the fake server itself to the client');
}
