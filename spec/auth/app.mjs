// An application for the specs that need a process of their own: `node app.mjs <server URL> <credentials file>`.
// It calls a tool for each line on its input, and closes the client when the input ends.
import { createInterface } from 'node:readline';
import { McpAsyncClient } from 'rx-mcp';
import { fileStore, oauth } from 'rx-mcp/auth';

const [url, file] = process.argv.slice(2);
const client = new McpAsyncClient({ url }, { auth: oauth({ store: fileStore(file) }), requestTimeout: 30_000 });
for await (const name of createInterface({ input: process.stdin })) {
  client.callTool({ name, arguments: {} }).subscribe({
    next: (result) => console.log(result.content[0].text),
    error: (error) => console.log(`${error.kind}: ${error.message}`),
  });
}
client.close();
