import { NEVER, type Observable } from 'rxjs';
import { McpError } from '../../protocol/errors.js';
import type { McpConnection, McpTransport, StdioServer } from '../transport.js';

export class StdioClientTransport implements McpTransport {
  constructor(_server: StdioServer) {
    throw new McpError(
      'unsupported',
      'a browser cannot start a server process. Give the URL of a running server instead',
    );
  }

  connect(): Observable<McpConnection> {
    return NEVER;
  }
}
