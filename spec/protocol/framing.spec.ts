// Chunk borders cannot be chosen through a pipe or a socket, so these feed the readers directly.
import fc from 'fast-check';
import { decode } from '../../src/protocol/decode.js';
import { standaloneContext } from '../../src/transport/context.js';
import { readMessages } from '../../src/transport/http/read-messages.js';
import { LineSplitter, StdoutReader } from '../../src/transport/stdio/output.js';

const OPTIONS = { seed: 4, numRuns: 200 };
const anyText = fc.string({ unit: 'binary' });
const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 200 })), { minLength: 1 });
const newline = fc.constantFrom('\n', '\r\n');
const message = fc.record({ jsonrpc: fc.constant('2.0'), id: fc.nat(), result: fc.record({ text: anyText }) });
const logLine = fc.oneof(
  anyText.map((text) => text.replace(/[\r\n]/g, '')),
  fc.constantFrom('{', '}', '[1]', 'null', '{"level":30,"id":1,"error":"x"}'),
);

function* chunksOf(text, lengths) {
  const bytes = Buffer.from(text);
  for (let at = 0, n = 0; at < bytes.length;) {
    const length = lengths[n++ % lengths.length];
    yield bytes.subarray(at, at + length);
    at += length;
  }
}

test('stdout gives the same messages under any chunking, among any log lines', () => {
  const property = fc.property(fc.array(fc.tuple(logLine, message, newline)), sizes, (parts, lengths) => {
    const found = [];
    const reader = new StdoutReader(
      standaloneContext(),
      (each) => found.push(each),
      (error) => found.push(error),
    );
    const output = parts.map(([log, each, end]) => `${log}${end}${JSON.stringify(each)}${end}`).join('');
    for (const chunk of chunksOf(output, lengths)) reader.push(chunk);
    reader.end();
    expect(found).toEqual(parts.map(([, each]) => each));
  });
  fc.assert(property, OPTIONS);
});

test('exactly the lines over the limit are skipped', () => {
  const property = fc.property(fc.array(logLine), fc.integer({ min: 1, max: 40 }), sizes, (lines, limit, lengths) => {
    const found = [];
    const splitter = new LineSplitter(limit, { line: (text) => found.push(text), overflow: () => found.push(null) });
    for (const chunk of chunksOf(lines.map((line) => `${line}\n`).join(''), lengths)) splitter.push(chunk);
    expect(found).toEqual(lines.map((line) => (Buffer.byteLength(line) > limit ? null : line)));
  });
  fc.assert(property, OPTIONS);
});

test('an event stream gives the same messages and position under any chunking and any label', async () => {
  const type = fc.constantFrom('text/event-stream', 'application/json');
  const property = fc.asyncProperty(
    fc.array(fc.tuple(logLine, message)),
    newline,
    sizes,
    type,
    async (parts, end, lengths, label) => {
      const events = parts.flatMap(([log, each], n) => [
        `:${log}`,
        '',
        'event: beat',
        `data: ${log}`,
        '',
        `data: ${JSON.stringify(each)}`,
        `id: ${n}`,
        '',
      ]);
      const body = ReadableStream.from(chunksOf(['retry: 5', '', ...events, 'id: last', '', ''].join(end), lengths));
      const [found, cursor] = [[], {}];
      await readMessages(new Response(body, { headers: { 'content-type': label } }), {
        context: standaloneContext(),
        cursor,
        emit: (each) => found.push(each),
      });
      expect([found, cursor]).toEqual([parts.map(([, each]) => each), { lastEventId: 'last', retry: 5 }]);
    },
  );
  await fc.assert(property, { ...OPTIONS, numRuns: 60 });
});

test('decoding a damaged message never throws, and never names another request', () => {
  const property = fc.property(message, fc.nat(), fc.nat(5), anyText, (whole, where, removed, inserted) => {
    const json = JSON.stringify(whole);
    const start = json.indexOf('"result"');
    const at = start + (where % (json.length - start));
    const found = decode(json.slice(0, at) + inserted + json.slice(at + removed), standaloneContext());
    expect(found.filter(({ id }) => id !== whole.id)).toEqual([]);
  });
  fc.assert(property, { ...OPTIONS, numRuns: 1000 });
});
