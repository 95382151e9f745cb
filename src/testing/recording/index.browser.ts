import { McpError } from '../../protocol/errors.js';

function needsFiles(): never {
  throw new McpError('unsupported', 'record and replay need files, which this platform lacks. Use a FakeServer');
}

export { needsFiles as record, needsFiles as replay };
