import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { call, cleanUp, collect, connect, get, STATELESS, textOf, until } from '../support/harness.js';
import { findProgram, freePort, startListening } from './programs.js';

const REPLICA = fileURLToPath(new URL('fixtures/replica.mjs', import.meta.url));
const nginx = findProgram(
  'NGINX',
  ['nginx', '/usr/sbin/nginx'],
  ['-v'],
  'nginx was not found. Install it with "apt-get install nginx"',
);

const configFor = (port, replicas) => `
  daemon off;
  master_process off;
  pid nginx.pid;
  events {}
  http {
    access_log off;
    ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`).join(' ')}
    upstream replicas { ${replicas.map((each) => `server 127.0.0.1:${each} max_fails=0;`).join(' ')} }
    server {
      listen 127.0.0.1:${port};
      location / {
        proxy_pass http://replicas;
        proxy_http_version 1.1;
        proxy_buffering off;
        proxy_set_header Host $http_host;
      }
    }
  }`;

test('behind nginx, killing one of two replicas under load loses no read and repeats no charge', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-'));
  cleanUp(() => rmSync(folder, { recursive: true }));
  const ledger = join(folder, 'ledger');
  writeFileSync(ledger, '');
  const runs = () =>
    readFileSync(ledger, 'utf8')
      .trim()
      .split('\n')
      .map((line) => line.split(' '));
  const startReplica = async () => {
    const port = String(await freePort());
    return { port, ...(await startListening(process.execPath, [REPLICA, port, ledger], Number(port))) };
  };
  const [doomed, survivor] = [await startReplica(), await startReplica()];
  const port = await freePort();
  writeFileSync(join(folder, 'nginx.conf'), configFor(port, [doomed.port, survivor.port]));
  await startListening(nginx, ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], port);

  const client = connect({ url: `http://127.0.0.1:${port}/mcp` }, { requestTimeout: 30_000 });
  expect(await get(client.initialize())).toMatchObject({ protocolVersion: STATELESS });
  const [statuses, lists] = [collect(client.status$), collect(client.tools$)];
  const outcomes = [];
  let [next, last, hold] = [0, Infinity, undefined];
  const load = Promise.all(
    [...Array(16).keys()].map(async (worker) => {
      const name = worker % 2 ? 'look' : 'charge';
      for (let n = next++; n < last; n = next++)
        outcomes.push({
          name,
          n,
          ...(await call(client, name, { n, hold }).then(
            (result) => ({ text: textOf(result) }),
            (error) => ({ error }),
          )),
        });
    }),
  );
  await until(() => outcomes.length >= 200);
  const firstHeld = next;
  hold = doomed.port;
  const isHeld = (name) => runs().some(([kind, n, at]) => kind === name && n >= firstHeld && at === doomed.port);
  await until(() => isHeld('look') && isHeld('charge'));
  await doomed.kill();
  last = next + 200;
  await load;

  const answered = outcomes.filter(({ text }) => text);
  const failed = outcomes.filter(({ error }) => error);
  const charges = runs()
    .filter(([kind]) => kind === 'charge')
    .map(([, n]) => n);
  expect(answered.filter(({ n, text }) => !text.startsWith(`${n} `))).toEqual([]);
  expect(new Set(answered.map(({ text }) => text.split(' ')[1]))).toEqual(new Set([doomed.port, survivor.port]));
  expect(new Set(failed.map(({ name, error }) => `${name} ${error.kind} ${error.delivery}`))).toEqual(
    new Set(['charge transport unknown']),
  );
  expect(failed.length).toBeLessThanOrEqual(8);
  expect(new Set(charges).size).toBe(charges.length);
  expect([outcomes.length, statuses.length, lists.error, lists.at(-1).length]).toEqual([last, 1, undefined, 2]);
}, 120_000);
