import { defer, filter, finalize, map, Subscription, tap, type Observable } from 'rxjs';
import { ErrorCode, type McpError } from '../protocol/errors.js';
import { READ_RESOURCE } from '../protocol/methods.js';
import type { McpNotification, ReadResourceRequest, ReadResourceResult } from '../protocol/types/index.js';
import { badOption, type RequestOptions } from '../session/options.js';
import { of, shareLatest } from '../support/operators.js';
import { live } from './live.js';
import type { ReadOptions } from './options.js';
import type { Requester } from './requester.js';

const NOT_FOUND: unknown[] = [-32002, ErrorCode.invalidParams];

/** Reads resources, and follows them by stream or by explicit subscription. Both kinds outlive a reconnect. */
export class Resources {
  private readonly streams = new Map<string, Observable<ReadResourceResult>>();
  private readonly held = new Map<string, Subscription>();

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

  watch(uri: string): Observable<ReadResourceResult> {
    return defer(() => {
      if (typeof uri !== 'string') throw badOption('uri', 'a string');
      if (!this.streams.has(uri)) this.streams.set(uri, this.follow(uri));
      return this.streams.get(uri) as Observable<ReadResourceResult>;
    });
  }

  subscribe(params: ReadResourceRequest, options: RequestOptions): Observable<void> {
    const { session } = this.requester;
    return this.intercepted('resources/subscribe', params, options, (uri, sent) => {
      const inPlace = (headers: RequestOptions['headers']) =>
        session.watch({ uri, headers }).pipe(
          filter(Boolean),
          // Taken before this request's own watch ends, so that the server sees no break.
          tap(() => this.hold(uri, headers)),
        );
      return session.perform({ method: 'resources/subscribe', options: sent, run: () => inPlace(sent.headers) });
    });
  }

  unsubscribe(params: ReadResourceRequest, options: RequestOptions): Observable<void> {
    const { session } = this.requester;
    return this.intercepted('resources/unsubscribe', params, options, (uri, sent) => {
      this.held.get(uri)?.unsubscribe();
      if (!session.dialect) return of(undefined);
      return session.perform({
        method: 'resources/unsubscribe',
        options: sent,
        run: ({ dialect }) => dialect.unwatched(uri),
      });
    });
  }

  private intercepted(
    method: string,
    params: ReadResourceRequest,
    options: RequestOptions,
    work: (uri: string, options: RequestOptions) => Observable<unknown>,
  ): Observable<void> {
    return this.requester.session.bound({ method, options }, () => {
      if (typeof params?.uri !== 'string') throw badOption('uri', 'a string');
      const send = (request: { params?: Record<string, unknown>; options: RequestOptions }) =>
        defer(() => work(String(request.params?.uri), request.options));
      return this.requester.intercept(method, params, options, send).pipe(map(() => undefined));
    });
  }

  private hold(uri: string, headers: RequestOptions['headers']): void {
    if (this.held.has(uri)) return;
    const { session } = this.requester;
    const holding = new Subscription(() => this.held.delete(uri));
    this.held.set(uri, holding);
    holding.add(
      session.watch({ uri, headers }).subscribe({
        error(error: McpError) {
          holding.unsubscribe();
          session.scope.report('background', `the subscription to ${uri} could not be restored: ${error.message}`);
        },
      }),
    );
  }

  private follow(uri: string): Observable<ReadResourceResult> {
    return live(this.requester.session, {
      name: 'watchResource',
      topic: { uri },
      isChange: (notification) => updates(notification, uri),
      fetch: () => this.requester.request(READ_RESOURCE, { uri }, { fresh: true }),
      isFinal: ({ kind, code }) => kind === 'remote' && NOT_FOUND.includes(code),
    }).pipe(
      finalize(() => this.streams.delete(uri)),
      shareLatest(),
    );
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
