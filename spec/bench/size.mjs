import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

/** Bundles an entry for the browser with every dependency and lazy chunk. Gives the gzipped bytes, and the code. */
export async function bundle(contents) {
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir: fileURLToPath(new URL('.', import.meta.url)) },
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'browser',
    metafile: true,
    write: false,
    logLevel: 'error',
  });
  return { bytes: gzipSync(outputFiles[0].contents).length, code: outputFiles[0].text, metafile };
}

export const ENTRIES = {
  'rx-mcp': "export { McpAsyncClient } from 'rx-mcp';",
  'client 2.x':
    "export { Client, StreamableHTTPClientTransport, SSEClientTransport } from '@modelcontextprotocol/client';",
};
