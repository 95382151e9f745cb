import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import {
  InMemoryTaskStore as CoreTaskStore,
  InMemoryTaskMessageQueue,
} from '@modelcontextprotocol/sdk/experimental/tasks';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { ElicitResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { firstValueFrom, lastValueFrom } from 'rxjs';
import { McpAsyncClient } from 'rx-mcp';
import { McpHub } from 'rx-mcp/hub';
import { everythingOverStdio } from '../support/everything.js';
import { connect, reply, serve, serveExtensions } from '../support/extension-server.js';
import { collect, until } from '../support/harness.js';

const CALL = { name: 'work' };
const DONE = { content: [{ type: 'text', text: 'done' }] };
const QUESTION = {
  method: 'elicitation/create',
  params: { message: 'Which?', requestedSchema: { type: 'object', properties: { colour: { type: 'string' } } } },
};
const ANSWER = { action: 'accept', content: { colour: 'red' } };

/** Both servers have one tool, and give the spec the same handle on each task that it starts. */
async function extensionServer(pollIntervalMs = 10) {
  const store = new InMemoryTaskStore();
  const extension = new TasksExtension(store, { defaultPollIntervalMs: pollIntervalMs });
  const tasks = [];
  const line = await serveExtensions([extension], (server) =>
    server.registerTool('work', {}, async (context) => {
      const created = await extension.create(context);
      const handle = store.handle(created.taskId);
      tasks.push({
        ...handle,
        ask: async () => (await handle.requireInput({ colour: QUESTION })).colour,
        state: async () => (await store.get(created.taskId)).status,
      });
      return created;
    }),
  );
  return Object.assign(line, { tasks });
}

async function coreServer(pollInterval = 10, { taskSupport = 'required', beforeCreating } = {}) {
  const store = new CoreTaskStore();
  const tasks = [];
  const sessions = new Map();
  async function createTask({ taskStore, sendRequest, _meta }, server) {
    await beforeCreating?.();
    const task = await taskStore.createTask({ pollInterval });
    const { taskId } = task;
    tasks.push({
      taskId,
      status: (message) => store.updateTaskStatus(taskId, 'working', message),
      complete: (result) => store.storeTaskResult(taskId, 'completed', result),
      fail: ({ message }) => store.updateTaskStatus(taskId, 'failed', message),
      ask: () => sendRequest(QUESTION, ElicitResultSchema, { relatedTask: { taskId } }),
      progress: (progress) =>
        server.notification({
          method: 'notifications/progress',
          params: { progressToken: _meta.progressToken, progress },
        }),
      state: async () => (await store.getTask(taskId)).status,
    });
    return { task };
  }
  async function openSession() {
    const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
    const options = { capabilities, taskStore: store, taskMessageQueue: new InMemoryTaskMessageQueue() };
    const server = new McpServer({ name: 'core', version: '1' }, options);
    // The SDK's own wait leaks an abort listener each time, and warns of it.
    server.server._waitForTaskUpdate = (_taskId, signal) => {
      signal.throwIfAborted();
      return setTimeout(pollInterval);
    };
    const handlers = { createTask: (extra) => createTask(extra, server.server) };
    server.experimental.tasks.registerToolTask('work', { execution: { taskSupport } }, handlers);
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    await server.connect(transport);
    return transport;
  }
  // This store would keep a task to the session that made it; one that keeps it to a user would not.
  for (const method of ['createTask', 'getTask', 'getTaskResult', 'updateTaskStatus']) {
    const original = store[method].bind(store);
    store[method] = (...args) => original(...args.map((each) => (sessions.has(each) ? undefined : each)));
  }
  const line = await serve(
    async (request, response, body) => {
      const transport = sessions.get(request.headers['mcp-session-id']) ?? (await openSession());
      await transport.handleRequest(request, response, body);
    },
    () => Promise.all([...sessions.values()].map((transport) => transport.close())),
  );
  return Object.assign(line, { tasks });
}

async function started(server) {
  await until(() => server.tasks.length > 0 && server.received('tasks/get').length > 0);
  return server.tasks[0];
}

const summary = (events) =>
  events.map((event) => (event.task ? (event.task.statusMessage ?? event.task.status) : event.type));

describe.each([
  ['the tasks extension', extensionServer],
  ['the tasks of 2025-11-25', coreServer],
])('%s', (_name, start) => {
  test('a plain call gives the result', async () => {
    const server = await start();
    const result = firstValueFrom(connect(server).callTool(CALL));
    await (await started(server)).complete(DONE);
    expect(await result).toMatchObject(DONE);
    expect(server.received('tasks/cancel')).toEqual([]);
  });

  test('a stream carries on through a cut connection, with nothing lost or doubled', async () => {
    const server = await start();
    const client = connect(server);
    const diagnostics = collect(client.diagnostics$);
    const call = collect(client.callToolStream(CALL));
    const task = await started(server);
    await task.status('before');
    await until(() => summary(call).includes('before'));
    await server.cut();
    await task.status('during');
    await until(() => diagnostics.some(({ kind }) => kind === 'retry') || !client.isInitialized());
    await server.restore();
    await until(() => summary(call).includes('during'));
    await task.complete(DONE);
    await until(() => call.completed || call.error);
    expect(call.map((event) => event.task?.status ?? event.result.content)).toEqual([
      ...['working', 'working', 'working', 'completed'],
      DONE.content,
    ]);
    expect(server.received('tools/call')).toHaveLength(1);
  });

  test('an outage longer than the retries of one request is sat out', async () => {
    const server = await start();
    const result = firstValueFrom(connect(server, { retry: false }).callTool(CALL));
    const task = await started(server);
    let refused = 0;
    server.intercept = (body, response) =>
      body?.method === 'tasks/get' && refused++ < 2 && response.writeHead(503).end();
    await until(() => refused > 0);
    await task.complete(DONE);
    expect(await result).toMatchObject(DONE);
  });

  test('polls are no more frequent than the server asks', async () => {
    const server = await start(120);
    collect(connect(server).callTool(CALL));
    await until(() => server.received('tasks/get').length >= 3);
    const [first, second, third] = server.received('tasks/get').map(({ at }) => at);
    expect(Math.min(second - first, third - second)).toBeGreaterThan(100);
  });

  test('a question goes to the handler once, however many polls pass meanwhile', async () => {
    const server = await start();
    const asked = [];
    async function elicitation({ message }) {
      asked.push(message);
      const polls = server.received('tasks/get').length;
      await until(() => server.received('tasks/get').length > polls + 3);
      return ANSWER;
    }
    const result = firstValueFrom(connect(server, { elicitation }).callTool(CALL));
    const task = await started(server);
    expect(await task.ask()).toMatchObject(ANSWER);
    await task.complete(DONE);
    expect(await result).toMatchObject(DONE);
    expect(asked).toEqual(['Which?']);
  });

  test.each([
    ['unsubscribing', ({ call }) => call.stop()],
    ['aborting', ({ controller }) => controller.abort()],
    ['cancelTask', ({ client, task }) => firstValueFrom(client.cancelTask(task.taskId))],
  ])('%s cancels the task', async (_how, cancel) => {
    const server = await start();
    const [client, controller] = [connect(server), new AbortController()];
    const call = collect(client.callTool(CALL, { signal: controller.signal }));
    const task = await started(server);
    await cancel({ call, client, controller, task });
    await until(async () => (await task.state()) === 'cancelled');
    expect(server.received('tasks/cancel').map(({ params }) => params.taskId)).toEqual([task.taskId]);
    expect(call).toEqual([]);
  });

  test('a failed task is an error that says why', async () => {
    const server = await start();
    const call = collect(connect(server).callTool(CALL));
    await (await started(server)).fail({ code: -32603, message: 'disk full' });
    await until(() => call.error);
    expect(call.error).toMatchObject({
      kind: 'remote',
      delivery: 'unknown',
      message: expect.stringContaining('disk full'),
    });
  });

  test('a detached task is watched from another process', async () => {
    const server = await start();
    const client = connect(server);
    const { task } = await firstValueFrom(client.callToolStream(CALL, { detach: true }));
    await firstValueFrom(client.closeGracefully());
    const script = `
      import { lastValueFrom } from 'rxjs';
      import { McpAsyncClient } from 'rx-mcp';
      const client = new McpAsyncClient({ url: process.argv[1] });
      console.log(JSON.stringify(await lastValueFrom(client.watchTask(process.argv[2]))));
      client.close();`;
    const watcher = promisify(execFile)(process.execPath, [
      '--input-type=module',
      '-e',
      script,
      server.url,
      task.taskId,
    ]);
    await (await started(server)).complete(DONE);
    expect(JSON.parse((await watcher).stdout)).toMatchObject({ type: 'result', result: DONE });
  });

  test('leaving watchTask leaves the task, and an unknown id is an error', async () => {
    const server = await start();
    const client = connect(server);
    const { task } = await firstValueFrom(client.callToolStream(CALL, { detach: true }));
    await firstValueFrom(client.watchTask(task.taskId));
    await expect(lastValueFrom(client.watchTask('lost'))).rejects.toMatchObject({
      kind: 'remote',
      message: expect.stringContaining('Task lost'),
    });
    expect(server.received('tasks/cancel')).toEqual([]);
  });

  test('closing the client fails the call with the id of the task', async () => {
    const server = await start();
    const client = connect(server);
    const call = collect(client.callTool(CALL));
    const { taskId } = await started(server);
    client.close();
    expect(call.error).toMatchObject({ kind: 'closed', data: { taskId } });
  });

  test('the hub gives the result too', async () => {
    const server = await start();
    const hub = new McpHub({ mcpServers: { a: { url: server.url } } });
    try {
      const { tools } = await firstValueFrom(hub.listTools());
      const result = firstValueFrom(hub.callTool({ name: tools[0].name }));
      await (await started(server)).complete(DONE);
      expect(await result).toMatchObject(DONE);
    } finally {
      await firstValueFrom(hub.closeGracefully());
    }
  });
});

test('a status that makes no sense fails the call, and the task is cancelled', async () => {
  const server = await extensionServer();
  server.intercept = (body, response) =>
    body.method === 'tasks/get' && reply(response, body, { result: { status: 7 } });
  await expect(firstValueFrom(connect(server).callTool(CALL))).rejects.toMatchObject({ kind: 'protocol' });
  await until(() => server.tasks[0].signal.aborted);
});

test('a detached task outlasts a poll that the server refuses', async () => {
  const server = await extensionServer();
  const client = connect(server);
  const { task } = await firstValueFrom(client.callToolStream(CALL, { detach: true }));
  server.intercept = (body, response) =>
    body.method === 'tasks/get' && reply(response, body, { error: { code: -32603, message: 'Try later' } });
  await expect(lastValueFrom(client.watchTask(task.taskId))).rejects.toMatchObject({ kind: 'remote' });
  await firstValueFrom(client.closeGracefully({ drain: 1000 }));
  expect(server.received('tasks/cancel')).toEqual([]);
});

describe('only in 2025-11-25', () => {
  test('a task is cancelled even if the caller left before its id came', async () => {
    let release;
    const server = await coreServer(10, { beforeCreating: () => new Promise((resolve) => (release = resolve)) });
    const call = collect(connect(server).callTool(CALL));
    await until(() => release);
    call.stop();
    release();
    await until(async () => (await server.tasks[0]?.state()) === 'cancelled');
    expect(server.received('notifications/cancelled')).toEqual([]);
  });

  test('a task is left running if the client gives up reconnecting', async () => {
    const server = await coreServer();
    const call = collect(connect(server, { reconnect: { initialDelay: 1, maxAttempts: 1 } }).callTool(CALL));
    const { taskId, complete } = await started(server);
    await server.cut();
    await until(() => call.error);
    expect(call.error).toMatchObject({ kind: 'transport', delivery: 'unknown', data: { taskId } });
    await server.restore();
    await complete(DONE);
    expect(await lastValueFrom(connect(server).watchTask(taskId))).toMatchObject({ result: DONE });
  });

  test('a client that does not list by itself still gets the result', async () => {
    const server = await coreServer();
    const result = firstValueFrom(connect(server, { enableCallToolSchemaCaching: false }).callTool(CALL));
    await (await started(server)).complete(DONE);
    expect(await result).toMatchObject(DONE);
    expect(server.tasks).toHaveLength(1);
  });

  test('detaching makes a task of a tool that may be one', async () => {
    const server = await coreServer(10, { taskSupport: 'optional' });
    const event = await firstValueFrom(connect(server).callToolStream(CALL, { detach: true }));
    expect(event).toMatchObject({ type: 'status', task: { taskId: server.tasks[0].taskId, pollIntervalMs: 10 } });
  });

  test('progress goes on after the task is created', async () => {
    const server = await coreServer();
    const call = collect(connect(server).callToolStream(CALL));
    const task = await started(server);
    await until(async () => {
      await task.progress(3);
      return call.length > 1;
    });
    expect(call[1]).toEqual({ type: 'progress', progress: 3 });
  });

  test('an answer names the task that asked', async () => {
    const server = await coreServer();
    collect(connect(server, { elicitation: () => ANSWER }).callTool(CALL));
    const task = await started(server);
    expect((await task.ask())._meta).toEqual({ 'io.modelcontextprotocol/related-task': { taskId: task.taskId } });
  });
});

test("server-everything's research query answers a plain first call, with and without a question", async () => {
  const elicitation = () => ({ action: 'accept', content: { interpretation: 'snake' } });
  const client = new McpAsyncClient(everythingOverStdio, { elicitation });
  const research = (args) => firstValueFrom(client.callTool({ name: 'simulate-research-query', arguments: args }));
  try {
    const results = await Promise.all([research({ topic: 'tides' }), research({ topic: 'python', ambiguous: true })]);
    expect(results.map(({ content }) => content[0].text.split('\n')[0])).toEqual([
      '# Research Report: tides',
      '# Research Report: python (snake)',
    ]);
  } finally {
    await firstValueFrom(client.closeGracefully());
  }
});
