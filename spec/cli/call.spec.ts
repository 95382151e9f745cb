import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { entry, isRunning, serve, SERVER, shell, until } from './shell.js';

const inputSchema = {
  type: 'object',
  properties: {
    id: { type: 'string' },
    count: { type: 'integer' },
    dryRun: { type: 'boolean' },
    tags: { anyOf: [{ type: 'array', items: { type: 'string' } }, { type: 'null' }] },
    sizes: { type: 'array', items: { type: 'number' } },
    filter: { type: 'object' },
    free: {},
  },
};
const echo = (args) => JSON.stringify(args);
const echoing = (more = {}) => serve({ tools: { echo: { inputSchema: { ...inputSchema, ...more }, run: echo } } });
const IMAGE = { type: 'image', mimeType: 'image/png', data: Buffer.from([0, 27, 255]).toString('base64') };
const never = () => new Promise(() => {});

describe('arguments', () => {
  test('key=value is fitted to the schema, and key:=JSON is taken as it is', async () => {
    const { address } = await echoing();
    const operands = [
      'id=007',
      'count=7',
      'dryRun=false',
      'tags=a=b',
      'sizes=1',
      'sizes=2.5',
      'filter={"a":1}',
      'free:=[1]',
    ];
    const { status, stdout, stderr } = await shell().run('call', address, 'echo', ...operands);
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(JSON.parse(stdout)).toEqual({
      id: '007',
      count: 7,
      dryRun: false,
      tags: ['a=b'],
      sizes: [1, 2.5],
      filter: { a: 1 },
      free: [1],
    });
  });

  const $defs = { count: { type: 'integer' }, counts: { type: 'array', items: { $ref: '#/$defs/count' } } };
  const typed = {
    nullable: { type: ['integer', 'null'] },
    openApi: { type: 'number', nullable: true },
    union: { anyOf: [{ type: 'boolean' }, { $ref: '#/$defs/count' }] },
    referred: { allOf: [{ $ref: '#/$defs/counts' }] },
    level: { enum: [1, 2, 'auto'] },
    pair: { type: 'array', prefixItems: [{ type: 'string' }, { type: 'number' }] },
    name: { type: ['string', 'null'] },
  };
  const strictly = () =>
    echoing({ properties: { ...inputSchema.properties, ...typed }, $defs, additionalProperties: false });

  test('a text is converted through nullable types, unions, references, enums and lists', async () => {
    const operands = 'nullable=null openApi=1.5 union=True referred=7 level=2 pair=1 pair=1 name=null'.split(' ');
    const { stdout } = await shell().run('call', (await strictly()).address, 'echo', ...operands);
    expect(JSON.parse(stdout)).toEqual({
      ...{ nullable: null, openApi: 1.5, union: true, referred: [7] },
      ...{ level: 2, pair: ['1', 1], name: 'null' },
    });
  });

  test.each([
    [
      'count=007 dryRun=no nullable=1.5 openApi= union=yes referred=hunter2 level=3 filter=[] sizes=1 sizes=1,5',
      [
        '<integer>',
        '<boolean>',
        '<integer|null>',
        '<number|null>',
        '<boolean|integer>',
        '<integer>',
        '<1|2|auto>',
        '<object>',
        '<number>',
      ],
    ],
    ['count=null id=a id=b other=1 openApi=1e999', ['<integer>', 'only once', 'not one that', '<number|null>']],
  ])('each of %s is refused, and the tool does not run', async (operands, reasons) => {
    const server = await strictly();
    const { status, stderr } = await shell().run('call', server.address, 'echo', ...operands.split(' '));
    expect([status, server.received('tools/call')]).toEqual([2, []]);
    expect(stderr.trim().split('\n')).toEqual(reasons.map((reason) => expect.stringContaining(reason)));
    expect(stderr).not.toContain('hunter2');
  });

  test.each([
    ['kind=name value=7', { kind: 'name', value: '7' }],
    ['kind=size value=7', { kind: 'size', value: 7 }],
    ['kind:="size" value=7', { kind: 'size', value: 7 }],
    ['depth=7', { depth: 7 }],
  ])('%s is converted by the branch of a union that it fits', async (operands, expected) => {
    const branch = (kind, type) => ({ properties: { kind: { const: kind }, value: { type } } });
    const anyOf = [branch('name', 'string'), branch('size', 'number'), { properties: { depth: { type: 'integer' } } }];
    const { address } = await echoing({ properties: undefined, anyOf });
    expect(JSON.parse((await shell().run('call', address, 'echo', ...operands.split(' '))).stdout)).toEqual(expected);
  });

  const JSON_TEXT = '\uFEFF{"id":"ж","count":"1"}';
  test.each([
    ['is read when there are no operands', {}, [], JSON_TEXT, { id: 'ж', count: '1' }],
    ['is read where the schema says nothing of its keys', { properties: undefined }, [], '{"a":1}', { a: 1 }],
    ['may be UTF-16, as PowerShell writes it', {}, [], Buffer.from(JSON_TEXT, 'utf16le'), { id: 'ж', count: '1' }],
    ['lies under the operands with -', {}, ['-', 'count=2'], JSON_TEXT, { id: 'ж', count: 2 }],
  ])('JSON on stdin %s', async (_name, schema, operands, input, expected) => {
    const { address } = await echoing(schema);
    const { stdout } = await shell().feed(input, 'call', 'echo', ...operands, address);
    expect(JSON.parse(stdout)).toEqual(expected);
  });

  test.each([
    ['an operand gives an argument, though not the required one', { required: ['id'] }, ['count=2'], { count: 2 }],
    ['the operand is {}', {}, ['{}'], {}],
    ['the tool lists no arguments', { properties: {} }, [], {}],
    ['the tool forbids all', { properties: undefined, additionalProperties: false }, [], {}],
  ])('a pipe is left to the next command when %s', async (_name, schema, operands, expected) => {
    const { address } = await echoing(schema);
    const line = (command) => `echo '{"dryRun":true}' | { ${command}; cat; }`;
    const { stdout } = await shell().inBash(line, 'call', address, 'echo', ...operands);
    expect(stdout).toBe(`${JSON.stringify(expected)}\n{"dryRun":true}\n`);
  });

  test('a JSON object is an operand too, and a lone item is a list also behind a reference', async () => {
    const { address } = await echoing({
      properties: { tags: { $ref: '#/$defs/tags' }, x: {} },
      $defs: { tags: { type: 'array' } },
    });
    const { stdout } = await shell().run('call', address, 'echo', '{"id":"a=b"}', 'tags=[draft] one', 'y=1');
    expect(JSON.parse(stdout)).toEqual({ id: 'a=b', tags: ['[draft] one'], y: '1' });
  });

  test('stdin that is silent until the server is up is waited for', async () => {
    const server = await echoing();
    const { child, done } = shell().start('call', server.address, 'echo');
    await server.waitFor('tools/list');
    child.stdin.end('{"id":"x"}');
    expect(await done).toEqual({ status: 0, stdout: '{"id":"x"}\n', stderr: '' });
  });

  test.each([
    ['a file', (loop) => `${loop} < lines`],
    ['a pipe', (loop) => `cat lines | ${loop}`],
  ])('%s that a `while read` loop reads is left to the loop', async (_name, feeding) => {
    const sh = shell();
    const lines = sh.read(sh.write('lines', '{"id":"a"}\n{"id":"b","dryRun":true}\n'));
    const loop = (command) => feeding(`while read -r line; do ${command} "$line"; done`);
    expect((await sh.inBash(loop, 'call', (await echoing()).address, 'echo')).stdout).toBe(lines);
  });

  test("a tool is found by its server's and its own name, and a mistyped key of its entry is told", async () => {
    const sh = shell();
    const { address } = await serve({ tools: { 'a.b': () => 'ran' } });
    const { stdout, stderr } = await sh.run('call', 's__a.b', ...sh.config({ s: { url: address, requestTimout: 1 } }));
    expect([stdout, stderr]).toEqual(['ran\n', expect.stringContaining('"requestTimeout"')]);
  });

  test('key@=FILE takes a text from a file, and key=@… does not', async () => {
    const sh = shell();
    const file = sh.write('body.md', '# Tea\n');
    const { stdout } = await sh.run('call', (await echoing()).address, 'echo', `id@=${file}`, `free=@${file}`);
    expect(JSON.parse(stdout)).toEqual({ id: '# Tea\n', free: '@body.md' });
  });

  test('a file is read as its byte order mark says, and refused if it is not Unicode', async () => {
    const [sh, { address }] = [shell(), await echoing()];
    writeFileSync(sh.path('wide'), Buffer.from('\uFEFFчай', 'utf16le'));
    writeFileSync(sh.path('narrow'), Buffer.from('thé', 'latin1'));
    expect((await sh.run('call', address, 'echo', 'id@=wide')).stdout).toBe('{"id":"чай"}\n');
    const refusal = { status: 2, stderr: expect.stringMatching(/^narrow is not Unicode.*save it as UTF-8/) };
    expect(await sh.run('call', address, 'echo', 'id@=narrow')).toMatchObject(refusal);
  });

  test.each([
    ['a mistyped key', ['dryrun=true'], '', 'Did you mean dryRun?'],
    ['a value without a key', ['hunter2'], '', 'Argument 1 is not key=value'],
    ['broken JSON', [], '{"id": hunter2}', 'stdin is not valid JSON'],
    ['JSON that is no object', [], '["hunter2"]', 'must be a JSON object'],
    ['JSON that is not Unicode', [], Buffer.from('{"id":"thé"}', 'latin1'), 'stdin is not Unicode'],
    ['a mistyped option', ['--tokn=hunter2'], '', "unknown option '--tokn'"],
  ])('%s is refused, and the tool does not run', async (_name, operands, input, words) => {
    const server = await echoing();
    const { status, stdout, stderr } = await shell().feed(input, 'call', server.address, 'echo', ...operands);
    expect({ status, stdout, calls: server.received('tools/call') }).toEqual({ status: 2, stdout: '', calls: [] });
    expect(stderr).toContain(words);
    expect(stderr).not.toContain('hunter2');
  });
});

describe('results', () => {
  test('a malformed block costs only itself, and a data: URL is unwrapped', async () => {
    const content = [
      { type: 'resource', resource: { uri: 'x:a', text: 'body', blob: null } },
      { type: 'text', text: 42 },
      { type: 'image' },
      { type: 'resource' },
      { type: 'image', mimeType: 'image/png', data: `data:image/png;base64,${btoa('bytes')}` },
    ];
    const sh = shell();
    const { address } = await serve({ tools: { odd: () => ({ content }) } });
    expect(await sh.run('call', address, 'odd', '--save', 'out')).toEqual({
      status: 0,
      stdout: 'body\n42\n{"type":"image"}\n{"type":"resource"}\nout/image-1.png\n',
      stderr: '',
    });
    expect(sh.read('out/image-1.png')).toBe('bytes');
  });

  test('stdout holds the result alone, and progress and logs go to stderr', async () => {
    const work = (_args, { progress, log }) => {
      progress(1, 4, 'reading');
      log('warning', 'slow disk');
      log('debug', 'chatter');
      return 'done';
    };
    const { address } = await serve({ tools: { work } });
    const { stdout, stderr } = await shell().run('call', address, 'work');
    expect(stdout).toBe('done\n');
    expect(stderr).toBe(`[#####---------------] 25% reading\n[${new URL(address).host}] warning: slow disk\n`);
  });

  test('a result with only structured content is printed as JSON', async () => {
    const { address } = await serve({ tools: { sum: () => ({ content: [], structuredContent: { sum: 3 } }) } });
    expect(JSON.parse((await shell().run('call', address, 'sum')).stdout)).toEqual({ sum: 3 });
  });

  test('a failed tool gives status 1, with its words on stderr, and with --json its result on stdout', async () => {
    const run = () => Promise.reject(new Error('the disk is full'));
    const { address } = await serve({ tools: { put: { inputSchema: { ...inputSchema, required: ['id'] }, run } } });
    const plain = await shell().run('call', address, 'put');
    expect(plain).toMatchObject({ status: 1, stdout: '' });
    expect(plain.stderr).toMatch(/the disk is full\nUsage: rx-mcp call put id=<string> \[count=<integer>\]/);
    const json = await shell().run('call', address, 'put', '--json');
    expect([json.status, JSON.parse(json.stdout).isError]).toEqual([1, true]);
  });

  test('a large result arrives whole through a slow pipe, and a reader may leave early', async () => {
    const { address } = await serve({ tools: { big: () => 'line\n'.repeat(1_000_000) } });
    const whole = await shell().inBash((line) => `${line} | { read -r _; sleep 0.3; wc -l; }`, 'call', address, 'big');
    expect(whole).toEqual({ status: 0, stdout: '999999\n', stderr: '' });
    const cut = await shell().inBash((line) => `${line} | head -1`, 'call', address, 'big');
    expect(cut).toEqual({ status: 0, stdout: 'line\n', stderr: '' });
  });

  test.each([
    ['a full disk', (line) => `${line} >/dev/full`, 'ENOSPC'],
    ['a file with room for a part', (line) => `ulimit -f 1; ${line} >out`, 'EFBIG'],
    ['a folder with room for a part', (line) => `ulimit -f 1; ${line} --save out`, 'EFBIG'],
  ])('a result for %s is a failure', async (_name, script, code) => {
    const { address } = await serve({ tools: { shot: () => ({ content: [{ ...IMAGE, data: 'A'.repeat(8000) }] }) } });
    const { status, stderr } = await shell().inBash(script, 'call', address, 'shot');
    expect([status, stderr]).toEqual([1, expect.stringMatching(`^The result could not be written: ${code}[^\n]*\n$`)]);
  });

  test('a short text for a full disk is a failure, though the command learns of that late', async () => {
    const { address } = await serve({ tools: { note: () => 'short' } });
    expect((await shell().inBash((line) => `${line} >/dev/full`, 'call', address, 'note')).status).toBe(1);
  });

  test('an empty text does not stand for the structured content', async () => {
    const note = () => ({ content: [{ type: 'text', text: '' }], structuredContent: { id: 7 } });
    const { stdout } = await shell().inBash((line) => line, 'call', (await serve({ tools: { note } })).address, 'note');
    expect(JSON.parse(stdout)).toEqual({ id: 7 });
  });

  test.each([
    ['call', IMAGE],
    ['call', { ...IMAGE, type: 'audio' }],
    ['call', { type: 'resource', resource: { uri: 'x:a', blob: IMAGE.data } }],
    ['prompt', IMAGE],
  ])('%s gives a file and a pipe the bytes of a lone %j', async (command, block) => {
    const { address } = await serve({
      tools: { shot: () => ({ content: [block], structuredContent: { block } }) },
      prompts: { shot: () => ({ messages: [{ role: 'user', content: block }] }) },
    });
    const sh = shell();
    const { status } = await sh.inBash((line) => `${line} >a && ${line} | cat >b`, command, address, 'shot');
    expect([status, ...readFileSync(sh.path('a')), ...readFileSync(sh.path('b'))]).toEqual([0, 0, 27, 255, 0, 27, 255]);
  });

  test('media beside other content is a failure that says that the tool has run, unless it is saved or JSON', async () => {
    const content = [{ type: 'text', text: 'A chart' }, IMAGE];
    const { address } = await serve({ tools: { shot: () => ({ content }) } });
    const run = (...options) => shell().run('call', address, 'shot', ...options);
    expect(await run()).toEqual({
      status: 1,
      stdout: 'A chart\n',
      stderr: 'The tool has run, but [image: image/png, 3 B] could not be written. Pass --save FOLDER or --json.\n',
    });
    expect(await run('--save', 'out')).toMatchObject({ status: 0, stdout: 'A chart\nout/image-1.png\n' });
    expect(JSON.parse((await run('--json')).stdout).content).toEqual(content);
  });

  test('a terminal gets no bytes', async () => {
    const { address } = await serve({ tools: { shot: () => ({ content: [IMAGE] }) } });
    const outcome = await shell().onTerminal(['call', address, 'shot']).done;
    expect(outcome).toMatchObject({ status: 1, stdout: expect.stringMatching(/^The tool has run, .*--json.\r\n$/) });
  });

  test('saved files stay in their folder, and replace neither a file nor the target of a link', async () => {
    const { data } = IMAGE;
    const content = [
      { type: 'image', mimeType: 'image/png', data },
      { type: 'image', mimeType: 'image/../../../run.sh', data },
      { type: 'resource', resource: { uri: 'file:///../../escape.sh', blob: data } },
    ];
    const { address } = await serve({ tools: { shot: () => ({ content }) } });
    const sh = shell();
    sh.write('out/image-1.png', 'mine');
    symlinkSync('../outside', sh.path('out/image-2.png'));
    const { stdout } = await sh.run('call', address, 'shot', '--save', 'out');
    expect(stdout).toBe('out/image-3.png\nout/image-1.bin\nout/resource-1.bin\n');
    expect([...readFileSync(sh.path('out/image-3.png'))]).toEqual([0, 27, 255]);
    expect([sh.read('out/image-1.png'), readdirSync(sh.path('.'))]).toEqual(['mine', ['out']]);
  });

  test('a tool does not run if its images could not be saved', async () => {
    const server = await echoing();
    const sh = shell();
    const { status } = await sh.run('call', server.address, 'echo', '--save', sh.write('a-file', ''));
    expect([status, server.received('tools/call')]).toEqual([2, []]);
  });
});

describe('names', () => {
  test('only the server of the tool is started', async () => {
    const sh = shell();
    const config = sh.config({ one: entry('one.log'), two: entry('two.log') });
    expect(await sh.run(...config, 'call', 'two__echo', 'a=1')).toEqual({
      status: 0,
      stdout: '{"a":"1"}\n',
      stderr: '',
    });
    expect([sh.has('one.log'), sh.has('two.log')]).toEqual([false, true]);
  });

  test.each(['files__ecoh', 'flies__echo', 'files.echo', 'echo'])(
    '%s is not called, and suggests the nearest',
    async (name) => {
      const sh = shell();
      const other = await serve({ tools: { search: echo } });
      const { status, stderr } = await sh.run(
        'call',
        name,
        ...sh.config({ files: entry('log'), web: { url: other.address } }),
      );
      expect({ status, stderr }).toEqual({
        status: 2,
        stderr: `There is no tool "${name}". Did you mean files__echo?\n`,
      });
      expect(sh.read('log')).not.toContain('tools/call');
    },
  );

  test('a lone server takes its own names, even those that a hub would change', async () => {
    const { address } = await serve({ tools: { 'files.read': () => 'read' } });
    const sh = shell();
    expect((await sh.run('call', 'files.read', address)).stdout).toBe('read\n');
    expect((await sh.run('call', 'files.read', ...sh.config({ files: { url: address } }))).stdout).toBe('read\n');
  });
});

describe('waiting', () => {
  test("--timeout goes before an entry's own, and a call that times out is cancelled", async () => {
    const sh = shell();
    const config = sh.config({ slow: { ...entry('log'), requestTimeout: 3_600_000 } });
    const { status, stderr } = await sh.run('call', 'slow__hang', '--timeout', '2', ...config);
    expect(status).toBe(3);
    expect(stderr).toMatch(/no answer within 2000 ms\nTo wait longer, raise --timeout/);
    expect(sh.read('log')).toContain('notifications/cancelled');
  });

  test('a silent tool has ten minutes', async () => {
    // In the command, a timer of five minutes or more comes a thousand times as soon.
    const sh = shell({ NODE_OPTIONS: '--require ./hurry.cjs' });
    sh.write(
      'hurry.cjs',
      `const [timeout, now] = [setTimeout, performance.now.bind(performance)];
      let skipped = 0;
      performance.now = () => now() + skipped;
      globalThis.setTimeout = (run, delay, ...args) =>
        delay < 300_000 ? timeout(run, delay, ...args) : timeout(() => { skipped += delay; run(...args); }, delay / 1000);`,
    );
    expect((await sh.run('call', 'hang', '--', ...SERVER)).stderr).toContain('no answer within 600000 ms');
  });

  test.each([
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ])('%s cancels on a stdio server, and leaves no process', async (signal, status) => {
    const sh = shell();
    const { child, done } = sh.start('call', 'hang', 'a=1', '--', ...SERVER, 'log');
    await until(() => sh.has('log') && sh.read('log').includes('tools/call'));
    child.kill(signal);
    expect(await done).toEqual({ status, stdout: '', stderr: '' });
    const [pid, ...methods] = sh.read('log').trim().split('\n');
    expect([methods.at(-1), isRunning(pid)]).toEqual(['notifications/cancelled', false]);
  });

  test('Ctrl-C on a terminal has reached an HTTP server by the time the command ends', async () => {
    const server = await serve({ protocolVersion: '2025-11-25', tools: { never } });
    const { child, done } = shell().onTerminal(['call', server.address, 'never']);
    const { id } = await server.waitFor('tools/call');
    child.stdin.write('\x03');
    expect((await done).status).toBe(130);
    expect(server.received('notifications/cancelled').map(({ params }) => params.requestId)).toEqual([id]);
  });
});

test("an error's data is shown, without secrets and not at any length", async () => {
  const server = await serve({ tools: { order: () => 'ordered' } });
  const data = { field: 'warehouse', token: 'hunter2-hunter2', trace: 'x'.repeat(50_000) };
  server.fail('tools/call', { error: { code: -32602, message: 'Invalid params', data } });
  const { status, stderr } = await shell().run('call', server.address, 'order', '--token', data.token);
  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining('warehouse') });
  expect(stderr).not.toContain('hunter2');
  expect(stderr.length).toBeLessThan(3000);
});

test('a result that misses its output schema is printed, with a note', async () => {
  const outputSchema = { type: 'object', properties: { assignee: { type: 'string' } } };
  const run = () => ({ content: [{ type: 'text', text: 'Created' }], structuredContent: { assignee: null } });
  const server = await serve({ tools: { create: { outputSchema, run } } });
  const outcome = await shell().run('call', server.address, 'create');
  expect(outcome).toEqual({ status: 0, stdout: 'Created\n', stderr: expect.stringContaining('output schema') });
});
