// One replica of an HTTP back end, with one client for all its users. docs/services.md says how to run it.
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { createClient } from 'redis';
import { McpAsyncClient } from 'rx-mcp';
import { fileStore, oauth, perUser, redisStore } from 'rx-mcp/auth';
import { pausedCalls } from './paused-calls.mjs';

const { PORT = 3000, MCP_URL = 'http://127.0.0.1:3001/mcp', DATA = 'results/service', REDIS_URL } = process.env;
/** Where the users' browsers reach any replica. */
const { PUBLIC_URL = `http://127.0.0.1:${PORT}` } = process.env;
const stateFile = `${DATA}/state.json`;

const redis = REDIS_URL && (await createClient({ url: REDIS_URL }).on('error', console.error).connect());
const storeOf = (name) => (redis ? redisStore(redis, { prefix: name }) : fileStore(`${DATA}/${name}.json`));
const authOf = (user) =>
  oauth({
    store: storeOf(`user-${user}`),
    registrationStore: storeOf('application'),
    redirectUri: `${PUBLIC_URL}/callback`,
    interactive: false,
  });

const paused = pausedCalls(redis, DATA);
const waiting = new Map();
const client = new McpAsyncClient(
  { url: MCP_URL },
  {
    auth: perUser(({ context }) => context && authOf(context.user)),
    // A server asks only a client that has declared this.
    capabilities: { elicitation: {} },
    state: existsSync(stateFile) ? JSON.parse(readFileSync(stateFile, 'utf8')) : undefined,
  },
);

const sendJson = (response, status, body) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);

/** Responds with the result, an error, or a question. The response to the user's answer goes on from there. */
async function callTool(user, request, response, onUnsent) {
  const id = randomUUID();
  const key = `${user}:${id}`;
  const ask = (inputRequests) => sendJson(response, 202, { question: { id, inputRequests } });

  // A server before 2026-07-28 keeps its request open, so its answer has to come to this replica.
  const elicitation = (params) =>
    new Promise((resolve) => {
      const answer = (inputResponses, nextResponse) => {
        waiting.delete(key);
        clearTimeout(patience);
        response = nextResponse ?? response;
        resolve(inputResponses.form);
      };
      const patience = setTimeout(answer, 10 * 60_000, { form: { action: 'cancel' } }).unref();
      waiting.set(key, answer);
      ask({ form: { method: 'elicitation/create', params } });
    });

  try {
    const result = await client.promises.callTool(request, {
      context: { user },
      allowInputRequired: true,
      elicitation,
    });
    if (result.resultType !== 'input_required') return response.headersSent || sendJson(response, 200, { result });
    await paused.put(key, { ...request, requestState: result.requestState });
    ask(result.inputRequests);
  } catch ({ kind, delivery, message }) {
    // What was not sent is safe for a load balancer to give to another replica.
    if (delivery === 'not-sent') await onUnsent?.();
    const status = kind === 'auth' ? 401 : delivery === 'not-sent' ? 503 : 502;
    if (!response.headersSent) sendJson(response, status, { error: { kind, delivery, message } });
  }
}

async function resume(user, id, inputResponses, response) {
  const key = `${user}:${id}`;
  if (waiting.has(key)) return waiting.get(key)(inputResponses, response);
  const request = await paused.take(key);
  if (!request) return response.writeHead(404).end();
  return callTool(user, { ...request, inputResponses }, response, () => paused.put(key, request));
}

async function handle(request, response) {
  // In place of your own sign-in.
  const user = /\buser=(\w+)/.exec(request.headers.cookie)?.[1];
  const [, route, name] = request.url.split(/[/?]/);
  if (!user) return response.writeHead(401).end('Say who you are, in the cookie "user".\n');
  if (route === 'login') return response.writeHead(302, { location: await authOf(user).beginLogin(MCP_URL) }).end();
  if (route === 'callback') return response.end(`Logged in to ${await authOf(user).finishLogin(request.url)}\n`);
  if (route === 'tools') return callTool(user, { name, arguments: await json(request) }, response);
  if (route === 'answers') return resume(user, name, await json(request), response);
  response.writeHead(404).end();
}

const http = createServer((request, response) =>
  handle(request, response).catch(({ message }) =>
    response.writeHead(400, { 'content-type': 'text/plain' }).end(`${message}\n`),
  ),
);
http.listen(PORT, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}`));

process.once('SIGTERM', async () => {
  // The port stays open meanwhile, for the answers that the calls to an older server wait for.
  const closed = client.promises.closeGracefully({ drain: 25_000, keepSession: true });
  console.log('Draining');
  await closed;
  mkdirSync(DATA, { recursive: true });
  writeFileSync(stateFile, JSON.stringify(client.saveState()));
  http.close();
  if (redis) await redis.close();
});
