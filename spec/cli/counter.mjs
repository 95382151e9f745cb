// A stdio server with state: its tool tells its pid, and how often it has been called.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

let calls = 0;
const text = (value) => ({ content: [{ type: 'text', text: value }] });
serveStdio(() => {
  const server = new McpServer({ name: 'counter', version: '1' }, { instructions: 'Count on it.' });
  server.registerTool('count', {}, () => text(`${process.pid} ${++calls}`));
  server.registerTool('complain', {}, () => ({ ...text(`bad key ${process.env.API_KEY}`), isError: true }));
  server.registerTool('crash', {}, () => process.exit(1));
  return server;
});
