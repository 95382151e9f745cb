export type { Icon, JsonSchema, Result, Role } from './common.js';
export type * from './content.js';
export type * from './input.js';
export type * from './lifecycle.js';
export type * from './notifications.js';
export type * from './prompts.js';
export type * from './resources.js';
export type * from './tools.js';
