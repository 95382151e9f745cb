// Where a stream stalls or ends cannot be chosen through a socket, so these feed the reader directly.
import { EventStreamReader, type StreamCursor } from '../../src/transport/http/event-stream.js';

const IDS = ['first', 'second'];

describe.each(['\n', '\r\n', '\r'])('with lines that end in %j', (end) => {
  const bytes = Buffer.from(IDS.map((id) => `data: {"method":"${id}"}${end}id: ${id}${end}${end}`).join(''));

  function open() {
    const cursor: StreamCursor = { lastEventId: 'earlier' };
    const methods: string[] = [];
    const reader = new EventStreamReader(1000, cursor, (_name, data) => {
      if (data.trim()) methods.push(JSON.parse(data).method);
    });
    return { reader, cursor, methods };
  }

  test('wherever a stream ends, a replay from its cursor neither repeats nor skips an event', () => {
    for (let cut = 0; cut <= bytes.length; cut++) {
      const { reader, cursor, methods } = open();
      reader.push(bytes.subarray(0, cut));
      reader.end();
      expect(['earlier', ...methods].at(-1)).toBe(cursor.lastEventId);
      expect(methods).toEqual(IDS.slice(0, methods.length));
    }
  });

  test('wherever a stream stalls, each event arrives once and the last id is kept', () => {
    for (let cut = 0; cut <= bytes.length; cut++) {
      const { reader, cursor, methods } = open();
      reader.push(bytes.subarray(0, cut));
      reader.closeIfWhole();
      reader.push(bytes.subarray(cut));
      expect([methods, cursor.lastEventId]).toEqual([IDS, 'second']);
    }
  });
});

test.each([': ping', 'event: ping', 'retry: 1000', 'id: 7', 'ping', ' '])(
  'the keep-alive %j does not pile up where no blank line follows',
  (line) => {
    let events = 0;
    const reader = new EventStreamReader(10_000, {}, () => events++);
    for (let count = 0; count < 5000; count++) reader.push(Buffer.from(`${line}\n`));
    expect(reader.openSize).toBe(0);
    reader.push(Buffer.from('data: {}\n\n'));
    expect(events).toBe(1);
  },
);

test('an open event cannot hold on to more than its limit by way of comments between its lines', () => {
  const reader = new EventStreamReader(100_000, {}, () => undefined);
  const chunk = Buffer.from(`data: ${'x'.repeat(20)}\n:${'y'.repeat(60_000)}\n`);
  expect(() => {
    for (let count = 0; count < 10; count++) reader.push(chunk);
  }).toThrow(/maxMessageBytes/);
});
