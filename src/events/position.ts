import type { McpError } from '../index.js';
import { itemsOf, type JsonObject } from '../support/objects.js';
import { Recent } from '../support/collections.js';
import type { EventUpdate } from './types.js';

/** A server replays from the last cursor, so only recent events come again. */
const REMEMBERED_IDS = 10_000;

/** The params of an events notification, a poll's result, or one event in it. */
type Frame = JsonObject;

/** Where a subscription stands, whichever way its events come: the cursor, what was seen, and what may be missed. */
export class Position {
  /** Whether the server has ever accepted the subscription. */
  started = false;
  private readonly seen = new Recent<string, true>(REMEMBERED_IDS);
  /** The way that is known to work at the moment. */
  private delivery: 'push' | 'poll' | undefined;
  private lapsed = false;
  private inGap = false;

  constructor(
    public cursor: string | null,
    private readonly name: string,
    private readonly emit: (update: EventUpdate) => void,
  ) {}

  /** The server has accepted the subscription, or confirms it after skipping ahead. */
  confirm(delivery: 'push' | 'poll', frame: Frame): void {
    const cursor = this.cursorIn(frame);
    const cannotReplay = cursor === null && this.cursor !== null;
    const isGap = this.lapsed || cannotReplay || frame.truncated === true;
    const isNews = delivery !== this.delivery;
    this.started = true;
    this.lapsed = false;
    this.delivery = delivery;
    const opensGap = isGap && !this.inGap;
    if (opensGap || isNews) this.cursor = cursor;
    if (opensGap) this.emit({ type: 'gap', cursor });
    // One gap may span several pages.
    this.inGap = isGap && frame.hasMore === true;
    if (isNews) this.emit({ type: 'checkpoint', delivery, cursor });
    else this.advance(frame);
  }

  /** Whether the page brought anything new. */
  takePage(page: Frame): boolean {
    const events = itemsOf(page.events).filter((each) => each !== null) as Frame[];
    const [from, to] = [this.cursor, this.cursorIn(page)];
    // The page's cursor lies behind all its events, so only the last of them may carry it.
    this.confirm('poll', events.length > 0 && to !== null ? { ...page, cursor: from ?? undefined } : page);
    const taken = events.filter((event, index) =>
      this.take({ ...event, cursor: index === events.length - 1 ? to : (event.cursor ?? undefined) }),
    );
    return taken.length > 0 || to !== from;
  }

  /** Whether the event was new. */
  take(event: Frame): boolean {
    const eventId = String(event.eventId ?? '');
    if (this.seen.has(eventId)) {
      this.advance(event);
      return false;
    }
    if (eventId) this.seen.set(eventId, true);
    this.cursor = this.cursorIn(event);
    this.emit({ name: this.name, data: {}, ...event, type: 'event', eventId, cursor: this.cursor });
    return true;
  }

  advance(frame: Frame): void {
    const cursor = this.cursorIn(frame);
    if (cursor === this.cursor) return;
    this.cursor = cursor;
    if (this.delivery) this.emit({ type: 'checkpoint', delivery: this.delivery, cursor });
  }

  /** The server has a passing fault of its own, and keeps the subscription. */
  warn(error: McpError): void {
    this.emit({ type: 'interruption', error, cursor: this.cursor });
  }

  /** The request that brought the events has ended. Without a cursor, what happens until the next is lost. */
  interrupt(error: McpError): void {
    this.lapsed ||= this.started && this.cursor === null;
    this.delivery = undefined;
    this.warn(error);
  }

  /** Gives up a cursor that the server no longer takes. */
  restart(): void {
    this.lapsed ||= this.cursor !== null;
    this.cursor = null;
  }

  private cursorIn({ cursor }: Frame): string | null {
    return typeof cursor === 'string' || cursor === null ? cursor : this.cursor;
  }
}
