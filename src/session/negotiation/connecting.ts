import type { Observer, Subscription } from 'rxjs';
import { amend, McpError } from '../../protocol/errors.js';
import type { McpConnection } from '../../transport/transport.js';
import { Link } from '../link.js';
import { asMcpError, type Scope } from '../scope.js';

interface Caller {
  opened(link: Link): void;
  failed(error: McpError): void;
}

/** Observes a transport's `connect`. It lasts as long as the link, so it lets go of its caller once that has been told. */
export class Connecting implements Observer<McpConnection> {
  link: Link | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly resources: Subscription,
    private caller: Caller | undefined,
  ) {}

  next(connection: McpConnection): void {
    const { caller } = this;
    this.caller = undefined;
    caller?.opened((this.link = new Link(this.scope, connection, this.resources)));
  }

  error(thrown: unknown): void {
    this.link?.lose(asMcpError(thrown));
    this.caller?.failed(amend(asMcpError(thrown), { delivery: 'not-sent' }));
  }

  complete(): void {
    if (this.caller) this.error(new McpError('transport', 'the transport gave no connection'));
  }
}
