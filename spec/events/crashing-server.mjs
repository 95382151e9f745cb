// A stdio server whose events count up, and which exits after every third.
import { McpServer } from '@modelcontextprotocol/server';
import { EventsExtension } from '@modelcontextprotocol/server/ext/events';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

const events = new EventsExtension({ checkIntervalMs: 10 });
let sent = 0;
events.registerEvent('tick', {
  payloadSchema: z.object({ n: z.number() }),
  check(_context, _args, cursor) {
    if (cursor === null) return { events: [], cursor: '0' };
    if (sent++ === 3) process.exit(1);
    const n = Number(cursor) + 1;
    return { events: [{ eventId: String(n), data: { n } }], cursor: String(n) };
  },
});
serveStdio(() => new McpServer({ name: 'crashing', version: '1' }, { extensions: [events] }));
