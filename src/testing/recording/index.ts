export { record } from './record.js';
export { replay } from './replay.js';
