import { finalize, Observable, Subject, takeUntil } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import type { AsyncContext } from '../../support/async-context.js';
import { isObject, type JsonObject } from '../../support/objects.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import type { DialectParts } from './dialect.js';
import { keepOpen } from './keep-open.js';

export const LISTEN = 'subscriptions/listen';
/** A subject is the kind of a list, or this and the URI of a resource. */
export const RESOURCE = 'resource ';

interface Way {
  channel: Channel;
  frame(params: JsonObject): Frame;
  context: AsyncContext | undefined;
  parts: Pick<DialectParts, 'settings' | 'reporter'>;
}

/** One `subscriptions/listen` for a fixed set of subjects, kept open until it is closed. */
export class ListenStream {
  /** Subjects that nobody watches any more. What comes for them is dropped. */
  readonly unwanted = new Set<string>();
  /** Emits whenever `granted` changes, and fails if the server refuses the stream. */
  readonly changes$ = new Subject<void>();
  /** While the stream is open: the URIs that the server reports on. */
  granted: Set<unknown> | undefined;
  /** The streams that stay open until this one is. */
  replaces: ListenStream[] = [];
  private readonly closed$ = new Subject<void>();

  constructor(
    readonly subjects: ReadonlySet<string>,
    private readonly way: Way,
  ) {}

  open(): void {
    const { channel, parts } = this.way;
    const { report } = parts.reporter;
    const onFault = (error: McpError) => {
      report('background', `the notification stream failed: ${error.message}`);
      channel.doubts$.next();
    };
    const listen = () => this.listen().pipe(finalize(() => this.granted && this.change(undefined)));
    keepOpen(listen, parts.settings, onFault)
      .pipe(takeUntil(channel.ended$), takeUntil(this.closed$))
      .subscribe({
        next: (granted) => this.change(granted),
        error: (error: McpError) => {
          report('background', `${LISTEN} was refused: ${error.message}`);
          this.changes$.error(error);
        },
      });
  }

  close(): void {
    this.changes$.complete();
    this.closed$.next();
  }

  private change(granted: Set<unknown> | undefined): void {
    this.granted = granted;
    this.changes$.next();
  }

  /** Emits what the server granted, and completes when the server ends the subscription. */
  private listen(): Observable<Set<unknown>> {
    const { channel, frame, context } = this.way;
    const notifications = filterFor([...this.subjects].sort());
    return new Observable((subscriber) => {
      const pending = channel.start(frame({ notifications }), channel.newCaller(context), {
        longLived: true,
        resolve: () => subscriber.complete(),
        reject: (error) => subscriber.error(error),
        notify: ({ method, params = {} }) => {
          if (method !== 'notifications/subscriptions/acknowledged')
            return typeof params.uri !== 'string' || !this.unwanted.has(RESOURCE + params.uri);
          const { resourceSubscriptions } = isObject(params.notifications) ? params.notifications : notifications;
          subscriber.next(new Set(Array.isArray(resourceSubscriptions) ? resourceSubscriptions : []));
          return false;
        },
      });
      return () => channel.cancel(pending);
    });
  }
}

function filterFor(subjects: string[]): JsonObject {
  const lists = subjects.filter((subject) => !subject.startsWith(RESOURCE));
  const uris = subjects.filter((subject) => subject.startsWith(RESOURCE)).map((each) => each.slice(RESOURCE.length));
  return {
    ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
    ...(uris.length > 0 && { resourceSubscriptions: uris }),
  };
}
