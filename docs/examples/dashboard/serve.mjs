// npm run dashboard [-- port]     builds the page, and serves it on loopback beside a server to try it on
import { once } from 'node:events';
import { createServer } from 'node:http';
import { basename, extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { demoServer } from './demo-server.mjs';

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  'img-src data:',
  'connect-src http: https:',
  "require-trusted-types-for 'script'",
  "frame-ancestors 'none'",
].join('; ');
const TYPES = { '.html': 'text/html', '.css': 'text/css', '.js': 'text/javascript' };

const { outputFiles } = await build({
  absWorkingDir: fileURLToPath(new URL('.', import.meta.url)),
  entryPoints: ['index.html', 'style.css', 'app.js'],
  loader: { '.html': 'copy' },
  bundle: true,
  splitting: true,
  minify: true,
  format: 'esm',
  outdir: 'dist',
  write: false,
  // Only because the package is linked here. In node_modules, esbuild drops its empty imports without a word.
  logOverride: { 'ignored-bare-import': 'silent' },
});
const files = new Map(outputFiles.map(({ path, contents }) => [`/${basename(path)}`, contents]));

const site = createServer(({ url }, response) => {
  const path = url.split('?')[0].replace(/^\/$/, '/index.html');
  if (!files.has(path)) return response.writeHead(404).end();
  const headers = { 'content-type': `${TYPES[extname(path)]}; charset=utf-8`, 'content-security-policy': POLICY };
  response.writeHead(200, headers).end(files.get(path));
});

async function listen(server, port) {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

const origin = await listen(site, Number(process.argv[2] ?? 0));
console.log(`Open ${origin} and add the demo server: ${await listen(demoServer(origin), 0)}/mcp`);
