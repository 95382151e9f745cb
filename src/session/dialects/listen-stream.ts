import { finalize, Observable, Subject, takeUntil } from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import type { McpError } from '../../protocol/errors.js';
import { asText, isObject, itemsOf, type JsonObject } from '../../support/objects.js';
import type { SessionParts } from '../parts.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import { isResourceTopic, type ResourceTopic, type TaskTopic } from './dialect.js';
import { keepOpenOn } from './keep-open.js';

export const LISTEN = 'subscriptions/listen';
const RESOURCE = 'resource ';
const TASK = 'task ';
/** The field of the filter for each kind of thing that is watched by name. */
const FIELDS = [
  [RESOURCE, 'resourceSubscriptions'],
  [TASK, 'taskIds'],
] as const;

/** A subject is the kind of a list, or a word and the name of a resource or a task. */
export function subjectOf(topic: ResourceTopic | TaskTopic): string {
  return isResourceTopic(topic) ? RESOURCE + topic.uri : TASK + topic.taskId;
}

/** `undefined` for a list. */
export function nameIn(subject: string): string | undefined {
  return subject.includes(' ') ? subject.slice(subject.indexOf(' ') + 1) : undefined;
}

interface Way {
  channel: Channel;
  frame(params: JsonObject): Frame;
  context: AsyncContext | undefined;
  parts: SessionParts;
}

/** One `subscriptions/listen` for a fixed set of subjects, kept open until it is closed. */
export class ListenStream {
  /** Subjects that nobody watches any more. What comes for them is dropped. */
  readonly unwanted = new Set<string>();
  /** Emits whenever `granted` changes, and fails if the server refuses the stream. */
  readonly changes$ = new Subject<void>();
  /** While the stream is open: the resources and tasks that the server reports on, as subjects. */
  granted: Set<unknown> | undefined;
  /** The streams that stay open until this one is. */
  replaces: ListenStream[] = [];
  readonly #closed$ = new Subject<void>();

  constructor(
    readonly subjects: ReadonlySet<string>,
    private readonly way: Way,
  ) {}

  open(): void {
    const { channel, parts } = this.way;
    const listen = () => this.#listen().pipe(finalize(() => this.granted && this.#change(undefined)));
    keepOpenOn(channel, listen, parts)
      .pipe(takeUntil(channel.ended$), takeUntil(this.#closed$))
      .subscribe({
        next: (granted) => this.#change(granted),
        error: (error: McpError) => {
          parts.reporter.report('background', `${LISTEN} was refused: ${error.message}`);
          this.changes$.error(error);
        },
      });
  }

  close(): void {
    this.changes$.complete();
    this.#closed$.next();
  }

  #change(granted: Set<unknown> | undefined): void {
    this.granted = granted;
    this.changes$.next();
  }

  /** Emits what the server granted, and completes when the server ends the subscription. */
  #listen(): Observable<Set<unknown>> {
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
          subscriber.next(namedIn(isObject(params.notifications) ? params.notifications : notifications));
          return false;
        },
      });
      return () => channel.cancel(pending);
    });
  }
}

function filterFor(subjects: string[]): JsonObject {
  const lists = subjects.filter((subject) => nameIn(subject) === undefined);
  const filter: JsonObject = Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true]));
  for (const [word, field] of FIELDS) {
    const names = subjects.filter((subject) => subject.startsWith(word)).map(nameIn);
    if (names.length > 0) filter[field] = names;
  }
  return filter;
}

function namedIn(filter: JsonObject): Set<string> {
  return new Set(FIELDS.flatMap(([word, field]) => itemsOf(filter[field]).map((name) => word + asText(name))));
}
