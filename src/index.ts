export { McpError } from './protocol/errors.js';
