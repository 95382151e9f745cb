import { finalize, ignoreElements, Observable, Subject, takeUntil } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import type { McpNotification } from '../../protocol/types.js';
import { asText, isObject, itemsOf, type JsonObject } from '../../support/objects.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import type { Topic } from './era.js';
import { keepOpenOn } from './keep-open.js';

export const LISTEN = 'subscriptions/listen';
export const ACKNOWLEDGED = 'notifications/subscriptions/acknowledged';
const RESOURCE = 'resource ';
const TASK = 'task ';
/** The field of the filter for each kind of thing that is watched by name. */
const FIELDS = [
  [RESOURCE, 'resourceSubscriptions'],
  [TASK, 'taskIds'],
] as const;

/** A subject is the kind of a list, or a word and the name of a resource or a task. */
export function subjectOf(topic: Topic): string {
  if (typeof topic === 'string') return topic;
  return 'uri' in topic ? RESOURCE + topic.uri : TASK + topic.taskId;
}

/** `undefined` for a list. */
export function nameIn(subject: string): string | undefined {
  return subject.includes(' ') ? subject.slice(subject.indexOf(' ') + 1) : undefined;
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
    private readonly channel: Channel,
    private readonly frame: (params: JsonObject) => Frame,
  ) {}

  open(): void {
    const { channel } = this;
    const listen = () => this.#listen().pipe(finalize(() => this.granted && this.#change(undefined)));
    keepOpenOn(channel, listen)
      .pipe(takeUntil(channel.ended$), takeUntil(this.#closed$))
      .subscribe({
        next: (granted) => this.#change(granted),
        error: (error: McpError) => {
          channel.parts.reporter.report('background', `${LISTEN} was refused: ${error.message}`);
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
    const notifications = filterFor([...this.subjects].sort());
    return new Observable((subscriber) => {
      const notify = ({ method, params = {} }: McpNotification) => {
        if (method !== ACKNOWLEDGED) return typeof params.uri !== 'string' || !this.unwanted.has(RESOURCE + params.uri);
        subscriber.next(namedIn(isObject(params.notifications) ? params.notifications : notifications));
        return false;
      };
      const ended$ = this.channel.ask(this.frame({ notifications }), { isStream: true, notify });
      ended$.pipe(ignoreElements()).subscribe(subscriber);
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
