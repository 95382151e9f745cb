// An HTTP back end with one client for all its users. docs/services.md says how to run it.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { McpAsyncClient } from 'rx-mcp';
import { bearer } from 'rx-mcp/auth';
import { firstValueFrom } from 'rxjs';
import { Questions } from './questions.mjs';

const { PORT = 3000, MCP_URL = 'http://127.0.0.1:3001/mcp', STATE_FILE } = process.env;

const questions = new Questions();
const client = new McpAsyncClient(
  { url: MCP_URL },
  {
    auth: bearer(({ context }) => context?.token),
    // Revisions before 2026-07-28 must hear at the start that calls will bring a handler.
    capabilities: { elicitation: {} },
    state: existsSync(STATE_FILE ?? '') ? JSON.parse(readFileSync(STATE_FILE, 'utf8')) : undefined,
  },
);

/** Answers with a line of JSON for each question, and then one for the result or the error. */
function callTool(token, name, input, response) {
  const send = (line) => response.write(`${JSON.stringify(line)}\n`);
  const elicitation = (form, { signal }) => questions.ask(token, form, (question) => send({ question }), signal);
  const call = client.callTool({ name, arguments: input }, { context: { token }, elicitation }).subscribe({
    next: (result) => send({ result }),
    complete: () => response.end(),
    error({ kind, delivery, message }) {
      // What was not sent is safe for a load balancer to give to another replica.
      if (!response.headersSent) response.statusCode = kind === 'auth' ? 401 : delivery === 'not-sent' ? 503 : 502;
      send({ error: { kind, delivery, message } });
      response.end();
    },
  });
  response.on('close', () => call.unsubscribe());
}

const http = createServer(async (request, response) => {
  const token = /^Bearer (\S+)$/.exec(request.headers.authorization ?? '')?.[1];
  const [, route, name] = request.url.split('/');
  const body = await json(request).catch(() => undefined);
  if (!token) response.writeHead(401).end();
  else if (!body) response.writeHead(400).end('The body must be JSON.\n');
  else if (route === 'tools') callTool(token, name, body, response);
  else response.writeHead(route === 'answers' && questions.answer(token, name, body) ? 204 : 404).end();
});
http.listen(PORT, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}`));

process.once('SIGTERM', async () => {
  // The port stays open meanwhile, for the answers that the last calls wait for.
  const closed = firstValueFrom(client.closeGracefully({ drain: 25_000, keepSession: true }));
  console.log('Draining');
  await closed;
  if (STATE_FILE) writeFileSync(STATE_FILE, JSON.stringify(client.saveState()));
  http.close();
});
