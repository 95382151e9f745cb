import { concatMap, defer, map, type Observable } from 'rxjs';
import { McpError, type ListOptions, type McpAsyncClient } from '../index.js';
import { ownOptions, REQUEST_RULES } from '../session/settings.js';
import type { EventType, ListEventTypesResult } from './types.js';

/** The kinds of event that the server offers, from every page. */
export function listEventTypes(client: McpAsyncClient, options: ListOptions = {}): Observable<ListEventTypesResult> {
  return defer(() => list(client, ownOptions(options, REQUEST_RULES)));
}

function list(client: McpAsyncClient, options: ListOptions): Observable<ListEventTypesResult> {
  const retry = options.retry !== false && { repeatUnsafe: true, ...options.retry };
  return client.initialize(options).pipe(
    concatMap(({ capabilities, serverInfo }) => {
      if (!capabilities.extensions?.['io.modelcontextprotocol/events'])
        throw new McpError('unsupported', `${serverInfo.name} does not offer events`, { delivery: 'not-sent' });
      type Page = { events: (EventType | null)[]; nextCursor?: string };
      return client.requestList<Page>('events/list', 'events', { ...options, retry });
    }),
    map(({ events, nextCursor }) => ({
      events: events.filter(isUsable),
      ...(nextCursor !== undefined && { nextCursor }),
    })),
  );
}

function isUsable(type: EventType | null): type is EventType {
  return typeof type?.name === 'string' && Array.isArray(type.delivery);
}
