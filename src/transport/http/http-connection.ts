import { decode } from '../../protocol/decode.js';
import type { McpError } from '../../protocol/errors.js';
import { isResponse, sameId, type JsonRpcMessage, type RequestId } from '../../protocol/json-rpc.js';
import { Inlet } from '../../support/inlet.js';
import { parseObject } from '../../support/objects.js';
import type { McpConnection, TransportContext } from '../transport.js';
import type { LateChallenge } from './auth-provider.js';
import { readErrorBody } from './body.js';
import { httpFailure } from './failures.js';
import type { FetchResponse } from './fetch.js';
import type { HttpCall } from './http-call.js';
import type { HttpClient, HttpRequest } from './http-client.js';

export const POST_HEADERS = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
export const STREAM_HEADERS = { accept: 'text/event-stream' };

export function succeeded({ status }: FetchResponse): boolean {
  return status >= 200 && status < 300;
}

/** What the two HTTP transports share: telling a lost connection from one failed request. */
export abstract class HttpConnection implements Partial<McpConnection> {
  protected readonly incoming = new Inlet<JsonRpcMessage>();
  readonly incoming$ = this.incoming.stream$;
  readonly credentialsVary: boolean;
  abstract readonly hasSession: boolean;
  protected sessionGone = false;

  constructor(protected readonly http: HttpClient) {
    this.credentialsVary = http.credentialsVary;
  }

  meetChallenge(challenge: LateChallenge, headers?: Record<string, string>): Promise<void> {
    return this.http.meetChallenge(challenge, headers);
  }

  /** Hears of the response to each POST that was made without a session. */
  protected noteSessionless?(response: FetchResponse, request: HttpRequest): void;

  /**
   * Posts a message. Resolves to a successful response, or to a reply that came under another status.
   * An unreachable server, or a request that is turned away for its session id, also ends `incoming$`.
   */
  protected async post(
    request: HttpRequest,
    call: HttpCall,
    id: RequestId | undefined,
  ): Promise<FetchResponse | JsonRpcMessage> {
    const inSession = this.hasSession;
    let response: FetchResponse;
    try {
      response = await this.http.request(request, call);
    } catch (thrown) {
      const error = thrown as McpError;
      if (error.kind === 'transport' && error.delivery === 'not-sent') this.incoming.error(error);
      throw error;
    }
    if (!inSession) this.noteSessionless?.(response, request);
    if (succeeded(response)) return response;
    const body = await readErrorBody(response);
    const context = this.http.context();
    if (id !== undefined && parseObject(body)?.result != null) {
      const reply = decode(body, context).find((each) => isResponse(each) && sameId(each.id, id));
      if (reply) {
        context.report('malformed', `a result came with HTTP status ${response.status}`);
        return reply;
      }
    }
    const { error, turnedAway } = httpFailure(response, body, { id, inSession, redact: context.redact });
    // Some servers refuse every notification, so only a request's refusal is believed.
    if (turnedAway && id !== undefined) {
      this.sessionGone = true;
      // This starts the reconnect, before the request hears of it. Its retry then waits for that.
      this.incoming.error(error);
    }
    throw error;
  }
}

/** Why a GET did not open a stream. */
export async function streamRefusal(response: FetchResponse, { redact }: TransportContext): Promise<McpError> {
  return httpFailure(response, await readErrorBody(response), { inSession: false, redact }).error;
}
