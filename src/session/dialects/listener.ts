import { finalize, Observable, Subject, Subscription, take, type Subscriber } from 'rxjs';
import { McpError } from '../../protocol/errors.js';
import { isObject, type JsonObject } from '../../support/objects.js';
import { merge, of } from '../../support/operators.js';
import { after, setBackgroundTimeout } from '../../support/timers.js';
import type { Link } from '../link.js';
import type { Framed, Intent, ListKind } from './dialect.js';
import { keepOpen, STREAM_PATIENCE } from './keep-open.js';

export const LISTEN = 'subscriptions/listen';

type Watched = ListKind | { uri: string };

interface Watcher {
  subject: Watched;
  subscriber: Subscriber<void>;
  /** An open stream has covered it without a break since it last emitted. */
  inStep: boolean;
  everEmitted: boolean;
}

type Filter = Partial<Record<`${ListKind}ListChanged`, true>> & { resourceSubscriptions?: string[] };

/**
 * One `subscriptions/listen` for all that is watched, since a browser has few connections to spare. When the watchers
 * change, the old stream stays open until the server has acknowledged the new one.
 */
export class Listener {
  private readonly watchers = new Set<Watcher>();
  private readonly adopted = new Subject<void>();
  private readonly lifetime = new Subscription(() => this.closeStreams());
  private wanted = '{}';
  private newest: Subscription | undefined;
  private open: { stream: Subscription; granted: Filter; asked: Filter } | undefined;
  private scheduled = false;

  constructor(
    private readonly link: Link,
    private readonly frame: (intent: Intent) => Framed,
    /** Called once nothing is watched. The listener is not used after that. */
    private readonly onIdle: () => void,
  ) {
    link.lifetime.add(this.lifetime);
  }

  watch(subject: Watched): Observable<void> {
    return new Observable((subscriber) => {
      const watcher = { subject, subscriber, inStep: false, everEmitted: false };
      const isList = typeof subject === 'string';
      const timer = isList
        ? setBackgroundTimeout(() => watcher.everEmitted || emit(watcher), STREAM_PATIENCE)
        : undefined;
      this.watchers.add(watcher);
      this.schedule();
      return () => {
        clearTimeout(timer);
        this.watchers.delete(watcher);
        this.schedule();
      };
    });
  }

  /** Emits once the stream that is open asks for just what is watched, or after a short wait for that. */
  settled(): Observable<unknown> {
    this.flush();
    if (this.newest === this.open?.stream || this.newest?.closed) return of(undefined);
    return merge([this.adopted, after(STREAM_PATIENCE)]).pipe(take(1));
  }

  /** Asks now for what would be asked at the end of this tick. */
  flush(): void {
    if (this.scheduled) this.reconcile();
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    void Promise.resolve().then(() => this.flush());
  }

  private reconcile(): void {
    this.scheduled = false;
    if (!this.link.usable) return;
    if (this.watchers.size === 0) return (this.lifetime.unsubscribe(), this.onIdle());
    const filter = filterFor([...this.watchers].map(({ subject }) => subject));
    const wanted = JSON.stringify(filter);
    if (wanted !== this.wanted) {
      this.wanted = wanted;
      this.replaceStream(filter);
    }
    this.bringInStep();
  }

  private replaceStream(asked: Filter): void {
    if (this.newest !== this.open?.stream) this.newest?.unsubscribe();
    const onBreak = () => {
      if (this.open?.asked !== asked) return;
      this.open = undefined;
      for (const watcher of this.watchers) watcher.inStep = false;
      if (this.newest !== stream) stream.unsubscribe();
    };
    const stream: Subscription = keepOpen(this.link, () => this.listen(asked).pipe(finalize(onBreak))).subscribe({
      // Deferred, because an in-process server acknowledges before `stream` is assigned.
      next: (granted) => void Promise.resolve().then(() => stream.closed || this.adopt({ stream, granted, asked })),
      error: (error: McpError) => this.refused(error),
    });
    this.newest = stream;
  }

  private adopt(open: NonNullable<Listener['open']>): void {
    const previous = this.open?.stream;
    this.open = open;
    if (previous !== open.stream) previous?.unsubscribe();
    this.bringInStep();
    this.adopted.next();
  }

  /** Emits what the server granted, and completes when the server ends the subscription. */
  private listen(notifications: Filter): Observable<Filter> {
    return new Observable((subscriber) => {
      const exchange = this.link.start(
        this.link.scope.nextId(),
        this.frame({ method: LISTEN, params: { notifications } }),
        {
          longLived: true,
          resolve: () => subscriber.complete(),
          reject: (error) => subscriber.error(error),
          notify({ method, params = {} as JsonObject }) {
            if (method !== 'notifications/subscriptions/acknowledged') return;
            subscriber.next(isObject(params.notifications) ? params.notifications : notifications);
          },
        },
      );
      return () => exchange.cancel();
    });
  }

  private bringInStep(): void {
    if (!this.open) return;
    const asked = coverage(this.open.asked);
    const granted = coverage(this.open.granted);
    for (const watcher of [...this.watchers]) {
      const { subject } = watcher;
      if (watcher.inStep || !asked(subject)) continue;
      watcher.inStep = true;
      if (typeof subject === 'string' || granted(subject)) emit(watcher);
      else
        watcher.subscriber.error(new McpError('unsupported', `the server does not report updates of ${subject.uri}`));
    }
  }

  private refused(error: McpError): void {
    this.wanted = '';
    this.link.scope.report('background', `subscriptions/listen was refused: ${error.message}`);
    for (const watcher of [...this.watchers].filter(({ inStep }) => !inStep)) {
      if (typeof watcher.subject !== 'string') watcher.subscriber.error(error);
      else if (!watcher.everEmitted) emit(watcher);
    }
  }

  private closeStreams(): void {
    this.newest?.unsubscribe();
    this.open?.stream.unsubscribe();
    this.newest = this.open = undefined;
  }
}

function emit(watcher: Watcher): void {
  watcher.everEmitted = true;
  watcher.subscriber.next();
}

function filterFor(subjects: Watched[]): Filter {
  const lists = subjects.filter((subject) => typeof subject === 'string').sort();
  const uris = [...new Set(subjects.flatMap((subject) => (typeof subject === 'string' ? [] : [subject.uri])))].sort();
  return {
    ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
    ...(uris.length > 0 && { resourceSubscriptions: uris }),
  };
}

function coverage(filter: Filter): (subject: Watched) => boolean {
  const uris = new Set(Array.isArray(filter.resourceSubscriptions) ? filter.resourceSubscriptions : []);
  return (subject) => (typeof subject === 'string' ? filter[`${subject}ListChanged`] === true : uris.has(subject.uri));
}
