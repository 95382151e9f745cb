import { map, type Observable } from 'rxjs';
import type { ListOptions, McpAsyncClient, McpError } from '../index.js';
import { unsent } from '../protocol/errors.js';
import { onceOffered } from '../session/extension.js';
import type { EventType, ListEventTypesResult } from './types.js';

/** The kinds of event that the server offers, from every page. */
export function listEventTypes(client: McpAsyncClient, options: ListOptions = {}): Observable<ListEventTypesResult> {
  type Page = { events: EventType[]; nextCursor?: string };
  return onceOffered(client, 'events', options, (own) => client.requestList<Page>('events/list', 'events', own)).pipe(
    map(({ events, nextCursor }) => ({
      events: events.filter((type) => typeof type?.name === 'string' && Array.isArray(type.delivery)),
      ...(nextCursor !== undefined && { nextCursor }),
    })),
  );
}

/** Fails, with the names that there are, if the server has no such type. */
export function findEventType(client: McpAsyncClient, name: string, options: ListOptions): Observable<EventType> {
  return listEventTypes(client, options).pipe(
    map(({ events }) => {
      const type = events.find((each) => each.name === name);
      if (type) return type;
      const known = events.map((each) => each.name).join(', ') || 'none';
      throw unsent('unsupported', `the server has no event type "${name}". It offers: ${known}`);
    }),
  );
}

export function notDeliveredBy(wanted: string, { name, delivery }: EventType): McpError {
  return unsent('unsupported', `"${name}" is not delivered by ${wanted}, but by: ${delivery.join(', ')}`);
}
