import { defer, filter, finalize, map, of, Subscription, tap, type Observable } from 'rxjs';
import type { AsyncContext } from '../platform/async-context.js';
import { subscribedIn } from '../platform/streams.js';
import { badOption, checkOptions, checkValue, TEXT } from '../protocol/check-options.js';
import { ErrorCode, type McpError } from '../protocol/errors.js';
import { READ_RESOURCE } from '../protocol/methods.js';
import type { McpNotification, ReadResourceRequest, ReadResourceResult } from '../protocol/types/index.js';
import type { ResourceTopic } from '../session/dialects/dialect.js';
import type { RequestOptions } from '../session/options.js';
import type { Call } from '../session/request/for-caller.js';
import { READ_RULES } from '../session/settings.js';
import { live } from './live.js';
import type { ReadOptions, WatchOptions } from './options.js';
import type { Requester } from './requester.js';
import { WATCH_RULES } from './rules.js';
import { sharedIfAlike } from './streams.js';

const NOT_FOUND: unknown[] = [-32002, ErrorCode.invalidParams];

/** Reads resources, and follows them by stream or by explicit subscription. Both kinds outlive a reconnect. */
export class Resources {
  readonly #streams = new Map<string, Observable<ReadResourceResult>>();
  readonly #held = new Map<string, Subscription>();

  constructor(private readonly requester: Requester) {}

  read(request: ReadResourceRequest, options?: ReadOptions): Observable<ReadResourceResult> {
    return defer(() => {
      if (typeof request?.uri !== 'string')
        throw badOption('the request', "an object such as { uri: 'file:///notes.txt' }");
      const { uri, _meta } = request;
      // The `_meta` of a list entry is the server's own, and is not sent back.
      return this.requester.request(READ_RESOURCE, _meta && !('name' in request) ? { uri, _meta } : { uri }, options);
    });
  }

  watch(uri: string, options: WatchOptions): Observable<ReadResourceResult> {
    return defer(() => {
      checkValue('uri', uri, TEXT);
      checkOptions(options, WATCH_RULES);
      const follow = (context: AsyncContext, isOwn: boolean) => {
        if (isOwn) return this.#follow({ uri, context }, context);
        this.#streams.set(uri, stream$);
        return this.#follow({ uri }, context).pipe(finalize(() => this.#streams.delete(uri)));
      };
      const shared$ = options.context === undefined ? this.#streams.get(uri) : undefined;
      const stream$: Observable<ReadResourceResult> =
        shared$ ?? sharedIfAlike(this.requester.session, follow, options.context);
      return stream$;
    });
  }

  subscribe(params: ReadResourceRequest, options: RequestOptions): Observable<void> {
    const { session } = this.requester;
    return this.#intercepted('resources/subscribe', params, options, (uri, sent) => {
      const topic = { uri, headers: sent.options.headers, context: session.contextThatMatters(sent.caller) };
      // Held before this request's own watch ends, so that the server sees no break.
      const inPlace$ = session.watch(topic).pipe(
        filter(Boolean),
        tap(() => this.#hold(topic)),
      );
      return session.perform(sent, () => inPlace$);
    });
  }

  unsubscribe(params: ReadResourceRequest, options: RequestOptions): Observable<void> {
    const { session } = this.requester;
    return this.#intercepted('resources/unsubscribe', params, options, (uri, sent) => {
      this.#held.get(uri)?.unsubscribe();
      return session.isConnected ? session.perform(sent, ({ dialect }) => dialect.unwatched(uri)) : of(undefined);
    });
  }

  #intercepted(
    method: string,
    params: ReadResourceRequest,
    options: RequestOptions,
    work: (uri: string, sent: Call) => Observable<unknown>,
  ): Observable<void> {
    return this.requester.session.forCaller(method, params, options, READ_RULES, (call) => {
      checkValue('uri', call.params?.uri, TEXT);
      return this.requester.intercept(call, (sent) => work(String(sent.params?.uri), sent)).pipe(map(() => undefined));
    });
  }

  #hold(topic: ResourceTopic): void {
    const { uri } = topic;
    if (this.#held.has(uri)) return;
    const { session } = this.requester;
    const holding = new Subscription(() => this.#held.delete(uri));
    this.#held.set(uri, holding);
    holding.add(
      session.watch(topic).subscribe({
        error(error: McpError) {
          holding.unsubscribe();
          session.reporter.report('background', `the subscription to ${uri} could not be restored: ${error.message}`);
        },
      }),
    );
  }

  #follow(topic: ResourceTopic, reader: AsyncContext): Observable<ReadResourceResult> {
    const { uri } = topic;
    const options = { fresh: true, context: reader.given };
    return live(this.requester.session, {
      name: 'watchResource',
      topic,
      isChange: (notification) => updates(notification, uri),
      fetch$: subscribedIn(reader, this.requester.request(READ_RESOURCE, { uri }, options)),
      isFinal: ({ kind, code }) => kind === 'remote' && NOT_FOUND.includes(code),
    });
  }
}

/** A server may name a part of the resource, or spell its URI in the normal form. */
function updates({ method, params }: McpNotification, watched: string): boolean {
  if (method !== 'notifications/resources/updated' || typeof params?.uri !== 'string') return false;
  if (params.uri === watched) return true;
  const normal = (uri: string) => (URL.canParse(uri) ? new URL(uri).href : uri).replace(/\/$/, '');
  const [updated, whole] = [normal(params.uri), normal(watched)];
  return updated.startsWith(whole) && /^([/#?]|$)/.test(updated.slice(whole.length));
}
