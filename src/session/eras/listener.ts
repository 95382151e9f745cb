import { filter, merge, Observable, of, Subject, take, type Subscriber } from 'rxjs';
import { after } from '../../platform/timers.js';
import { McpError } from '../../protocol/errors.js';
import { remembered, type JsonObject } from '../../support/objects.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import { STREAM_PATIENCE } from './keep-open.js';
import { ListenStream, nameIn } from './listen-stream.js';

/** Up to this many subjects always share a stream, since a browser has few connections to spare. */
const FEW = 16;
/** A larger stream is asked for again only when this part of it has changed, so traffic grows about as the watches do. */
const WORTH_REPLACING = 1 / 8;

interface Watcher {
  subscriber: Subscriber<void>;
  /** An open stream has covered it without a break since it last emitted. */
  isInStep: boolean;
  hasEmitted: boolean;
}

/** Covers what is watched with as few streams as it can. A stream stays open until the server has acknowledged its heir. */
export class Listener {
  readonly #watchers = new Map<string, Set<Watcher>>();
  /** The subjects that have gained a watcher since the streams were last arranged. */
  readonly #added = new Set<string>();
  readonly #opened$ = new Subject<void>();
  #streams: ListenStream[] = [];
  #isScheduled = false;

  constructor(
    private readonly channel: Channel,
    private readonly frame: (params: JsonObject) => Frame,
  ) {}

  watch(subject: string): Observable<void> {
    return new Observable((subscriber) => {
      const watcher = { subscriber, isInStep: false, hasEmitted: false };
      const peers = remembered(this.#watchers, subject, () => new Set()).add(watcher);
      this.#added.add(subject);
      this.#streamOf(subject)?.unwanted.delete(subject);
      this.#schedule();
      if (nameIn(subject) === undefined)
        subscriber.add(after(STREAM_PATIENCE).subscribe(() => watcher.hasEmitted || emit(watcher)));
      return () => {
        peers.delete(watcher);
        if (peers.size > 0) return;
        this.#watchers.delete(subject);
        this.#streamOf(subject)?.unwanted.add(subject);
        this.#schedule();
      };
    });
  }

  /** Emits once every stream has taken over from those that it replaces, or after a short wait for that. */
  settled(): Observable<unknown> {
    this.flush();
    const isSettled = () => this.#streams.every(({ replaces }) => replaces.length === 0);
    return isSettled()
      ? of(undefined)
      : merge(this.#opened$.pipe(filter(isSettled)), after(STREAM_PATIENCE)).pipe(take(1));
  }

  /** Asks now for what would be asked at the end of this tick. */
  flush(): void {
    if (!this.#isScheduled) return;
    this.#isScheduled = false;
    const added = [...this.#added].filter((subject) => this.#watchers.has(subject));
    this.#added.clear();
    this.#arrange(new Set(added.filter((subject) => !this.#streamOf(subject))));
    for (const subject of added) this.#bringInStep(subject, this.#streamOf(subject));
  }

  #schedule(): void {
    if (!this.#isScheduled) void Promise.resolve().then(() => this.flush());
    this.#isScheduled = true;
  }

  #streamOf(subject: string): ListenStream | undefined {
    return this.#streams.find(({ subjects }) => subjects.has(subject));
  }

  /** Opens one stream for `uncovered`, and for the subjects of each stream that is worth replacing along with it. */
  #arrange(uncovered: Set<string>): void {
    const replaced: ListenStream[] = [];
    for (const stream of this.#streams.toReversed()) {
      const changes = uncovered.size + stream.unwanted.size;
      const { size } = stream.subjects;
      if (changes === 0 || (size > FEW && changes < size * WORTH_REPLACING)) continue;
      replaced.push(stream);
      for (const subject of stream.subjects) if (!stream.unwanted.has(subject)) uncovered.add(subject);
    }
    this.#streams = this.#streams.filter((stream) => !replaced.includes(stream));
    const outgoing = replaced.flatMap((stream) => [stream, ...stream.replaces.splice(0)]);
    for (const stream of outgoing) if (!stream.granted || uncovered.size === 0) stream.close();
    if (uncovered.size === 0) return;
    const heir = new ListenStream(uncovered, this.channel, this.frame);
    heir.replaces = outgoing.filter(({ granted }) => granted);
    this.#streams.push(heir);
    heir.changes$.subscribe({
      next: () => this.#changed(heir),
      error: (error: McpError) => this.#refused(heir, error),
    });
    heir.open();
  }

  #changed(stream: ListenStream): void {
    if (stream.granted) {
      for (const replaced of stream.replaces.splice(0)) replaced.close();
      for (const subject of stream.subjects) this.#bringInStep(subject, stream);
      return this.#opened$.next();
    }
    for (const subject of stream.subjects)
      for (const watcher of this.#watchers.get(subject) ?? []) watcher.isInStep = false;
    if (!this.#streams.includes(stream)) stream.close();
  }

  #bringInStep(subject: string, stream: ListenStream | undefined): void {
    if (!stream?.granted) return;
    const name = nameIn(subject);
    const isGranted = name === undefined || stream.granted.has(subject);
    for (const watcher of this.#behind(subject)) {
      watcher.isInStep = true;
      if (isGranted) emit(watcher);
      else watcher.subscriber.error(new McpError('unsupported', `the server does not report updates of ${name}`));
    }
  }

  /** The streams that it was to replace go on. A list does without notifications, and is asked for again with the next change. */
  #refused(stream: ListenStream, error: McpError): void {
    this.#streams = [
      ...this.#streams.filter((each) => each !== stream),
      ...stream.replaces.filter(({ granted }) => granted),
    ];
    for (const subject of stream.subjects) {
      this.#added.add(subject);
      for (const watcher of this.#behind(subject)) {
        if (nameIn(subject) !== undefined) watcher.subscriber.error(error);
        else if (!watcher.hasEmitted) emit(watcher);
      }
    }
    // A stream that was outgoing has not been told who left meanwhile.
    for (const { subjects, unwanted } of this.#streams)
      for (const subject of subjects) if (!this.#watchers.has(subject)) unwanted.add(subject);
  }

  #behind(subject: string): Watcher[] {
    return [...(this.#watchers.get(subject) ?? [])].filter(({ isInStep }) => !isInStep);
  }
}

function emit(watcher: Watcher): void {
  watcher.hasEmitted = true;
  watcher.subscriber.next();
}
