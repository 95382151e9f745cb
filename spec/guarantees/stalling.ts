import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cleanUp } from '../support/harness.js';

const SCRIPT = `
  let count = 0;
  const answer = (id, fields) => fs.writeSync(1, JSON.stringify({ jsonrpc: '2.0', id, ...fields }) + '\\n');
  readline.createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method, params } = JSON.parse(line);
    if (method === 'initialize') answer(id, { result: { protocolVersion: '2025-11-25', capabilities: { tools: {} } } });
    else if (method === 'tools/call') {
      answer(id, { result: { content: [{ type: 'text', text: String(params.name === 'count' && ++count) }] } });
      while (params.name === 'stall' && !fs.existsSync(process.argv[1]))
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    } else if (id !== undefined) answer(id, { error: { code: -32601, message: 'Method not found' } });
  });`;

/** A stdio server that reads nothing from its tool `stall` until `resume()`. Its tool `count` tells how often it has run. */
export function stalling() {
  const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-'));
  cleanUp(() => rmSync(folder, { recursive: true }));
  const signal = join(folder, 'resume');
  return {
    server: { command: process.execPath, args: ['-e', SCRIPT, signal] },
    resume: () => writeFileSync(signal, ''),
  };
}
