import { McpAsyncClient } from 'rx-mcp';
import { firstValueFrom as get, lastValueFrom, take, toArray } from 'rxjs';
import { everythingOverStdio, startEverything } from '../support/everything.js';

const textOf = ({ content }) => content.map(({ text }) => text).join('\n');

describe.each(['stdio', 'sse', 'http'] as const)('server-everything over %s', (transport) => {
  let running, client;
  const asked = [];
  const answering = (answer) => (params) => {
    asked.push(params);
    return answer;
  };
  const call = (name, args = {}) => get(client.callTool({ name, arguments: args }));

  beforeAll(async () => {
    running = transport === 'stdio' ? undefined : await startEverything(transport);
    client = new McpAsyncClient(running ? { url: running.url } : everythingOverStdio, {
      roots: [{ uri: 'file:///first' }],
      sampling: answering({ role: 'assistant', model: 'scripted', content: { type: 'text', text: 'Forty-two' } }),
      elicitation: answering({ action: 'accept', content: { name: 'Ada' } }),
      urlElicitation: answering({ action: 'accept' }),
    });
    await get(client.initialize());
  });
  afterAll(async () => {
    await get(client.closeGracefully());
    await running?.stop();
  });

  it('finds the transport and the revision', async () => {
    expect(await get(client.status$)).toEqual({ state: 'connected', transport, protocolVersion: '2025-11-25' });
    expect(client.getServerInfo().name).toBe('mcp-servers/everything');
    expect(client.getServerInstructions()).toMatch(/Everything/);
  });

  it('lists and calls tools', async () => {
    const { tools } = await get(client.listTools());
    expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(['echo', 'get-sum']));
    expect(textOf(await call('get-sum', { a: 2, b: 3 }))).toContain('is 5');
    expect(await call('get-sum', { a: 'two' })).toMatchObject({ isError: true });
    expect((await call('get-structured-content', { location: 'Chicago' })).structuredContent).toHaveProperty(
      'humidity',
    );
  });

  it('reports progress', async () => {
    const request = { name: 'trigger-long-running-operation', arguments: { duration: 0.03, steps: 3 } };
    const events = await lastValueFrom(client.callToolStream(request).pipe(toArray()));
    expect(events.map(({ type, progress }) => progress ?? type)).toEqual([1, 2, 3, 'result']);
  });

  it('reads resources and prompts, and completes arguments', async () => {
    const [resource] = await get(client.resources$);
    expect((await get(client.readResource(resource))).contents[0].uri).toBe(resource.uri);
    expect((await get(client.listResourceTemplates())).resourceTemplates).not.toHaveLength(0);
    const { messages } = await get(client.getPrompt({ name: 'args-prompt', arguments: { city: 'Oslo' } }));
    expect(messages[0].content.text).toContain('Oslo');
    const ref = { type: 'ref/prompt', name: 'completable-prompt' };
    const { completion } = await get(client.completeCompletion({ ref, argument: { name: 'department', value: 'E' } }));
    expect(completion.values).toEqual(['Engineering']);
  });

  it('follows a resource', async () => {
    const uri = 'demo://resource/dynamic/text/1';
    const twoValues = lastValueFrom(client.watchResource(uri).pipe(take(2), toArray()));
    await get(client.watchResource(uri));
    await call('toggle-subscriber-updates');
    expect((await twoValues).map(({ contents }) => contents[0].uri)).toEqual([uri, uri]);
    await call('toggle-subscriber-updates');
  });

  it('answers sampling', async () => {
    expect(textOf(await call('trigger-sampling-request', { prompt: 'Why?' }))).toContain('Forty-two');
    expect(asked.at(-1).messages[0].content.text).toContain('Why?');
  });

  it("answers a form, with the form's defaults", async () => {
    const answer = textOf(await call('trigger-elicitation-request'));
    expect(answer).toContain('Ada');
    expect(answer).toContain(asked.at(-1).requestedSchema.properties.firstLine.default);
  });

  it('answers a request to open a URL', async () => {
    const url = 'https://example.com/consent';
    expect(await call('trigger-url-elicitation', { url })).not.toMatchObject({ isError: true });
    expect(asked.at(-1)).toMatchObject({ mode: 'url', url });
  });

  it('tells of its roots, and of each change', async () => {
    expect(textOf(await call('get-roots-list'))).toContain('file:///first');
    await get(client.addRoot({ uri: 'file:///second' }));
    while (!textOf(await call('get-roots-list')).includes('file:///second'));
  });
});
