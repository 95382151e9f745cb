// The least that any client must do: write JSON, read JSON, match ids. No validation, timeout or recovery.

export async function connectFloor(server, onLog) {
  const waiting = [];
  const take = (json) => {
    const { id, result } = JSON.parse(json);
    if (id === undefined) return onLog();
    waiting[id](result);
    waiting[id] = undefined;
  };
  const { write, close } = await (server.url ? overHttp : overStdio)(server, take);
  const request = (method, params) =>
    new Promise((resolve) => write(JSON.stringify({ jsonrpc: '2.0', id: waiting.push(resolve) - 1, method, params })));
  await request('initialize', {});
  return { call: (params) => request('tools/call', params), close };
}

async function overStdio({ command, args }, take) {
  const { spawn } = await import('node:child_process');
  const { stdin, stdout } = spawn(command, args);
  let partial = '';
  let outbox = '';
  stdout.setEncoding('utf8').on('data', (chunk) => {
    const end = chunk.lastIndexOf('\n');
    if (end < 0) {
      partial += chunk;
      return;
    }
    const whole = partial + chunk.slice(0, end);
    partial = chunk.slice(end + 1);
    for (const line of whole.split('\n')) take(line);
  });
  const flush = () => {
    stdin.write(outbox);
    outbox = '';
  };
  const write = (json) => {
    if (outbox === '') process.nextTick(flush);
    outbox += `${json}\n`;
  };
  return { write, close: () => stdin.end() };
}

async function overHttp({ url }, take) {
  const http = await import('node:http');
  const options = {
    method: 'POST',
    agent: new http.Agent({ keepAlive: true }),
    headers: { 'content-type': 'application/json' },
  };
  const read = (response) => {
    const chunks = [];
    response.on('data', (chunk) => chunks.push(chunk));
    response.on('end', () => {
      const body = Buffer.concat(chunks).toString();
      take(body.slice(body.indexOf('{')));
    });
  };
  return { write: (json) => http.request(url, options, read).end(json), close: () => options.agent.destroy() };
}
