// node snapshot.mjs <folder> <url or command…>
// Saves what a server offers. Keep the folder in git, and a diff shows what an upgrade of the server has changed.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { McpError, McpSyncClient } from 'rx-mcp';

const [folder, target, ...args] = process.argv.slice(2);
if (!target) {
  console.error('Usage: node snapshot.mjs <folder> <url or command…>');
  process.exit(2);
}

const client = new McpSyncClient(/^https?:/.test(target) ? { url: target } : { command: target, args });

/** Returns the files that it wrote. A URI comes from the server, so only harmless characters go into their names. */
function save(resource, number) {
  const name = resource.uri.replace(/[^\w.]+/g, '-').slice(-80);
  return client.readResource(resource).contents.map(({ text, blob }, part) => {
    const file = `${number}.${part}-${name}`;
    writeFileSync(join(folder, file), text ?? Buffer.from(blob, 'base64'));
    return file;
  });
}

try {
  const { serverInfo, capabilities } = client.initialize();
  mkdirSync(folder, { recursive: true });
  const tools = capabilities.tools ? client.listTools().tools : [];
  const prompts = capabilities.prompts ? client.listPrompts().prompts : [];
  const listed = capabilities.resources ? client.listResources().resources : [];
  const resources = listed.map((resource, index) => ({ ...resource, files: save(resource, index + 1) }));
  writeFileSync(join(folder, 'index.json'), JSON.stringify({ serverInfo, tools, prompts, resources }, null, 2));
  console.log(`Saved ${tools.length} tools, ${prompts.length} prompts and ${resources.length} resources in ${folder}`);
} catch (error) {
  if (!(error instanceof McpError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
} finally {
  client.close();
}
