export { listEventTypes } from './event-types.js';
export { watchEvents } from './watch-events.js';
export type { EventType, EventUpdate, ListEventTypesResult, WatchEventsOptions, WatchEventsRequest } from './types.js';
