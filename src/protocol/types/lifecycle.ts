import type { Described, Result } from './common.js';

export interface Implementation extends Described {
  version: string;
  websiteUrl?: string;
}

export interface ClientCapabilities {
  roots?: { listChanged?: boolean };
  sampling?: { context?: object; tools?: object };
  elicitation?: { form?: object; url?: object };
  extensions?: Record<string, object>;
  experimental?: Record<string, object>;
}

export interface ServerCapabilities {
  tools?: { listChanged?: boolean };
  resources?: { subscribe?: boolean; listChanged?: boolean };
  prompts?: { listChanged?: boolean };
  logging?: object;
  completions?: object;
  tasks?: { list?: object; cancel?: object; requests?: { tools?: { call?: object } } };
  extensions?: Record<string, object>;
  experimental?: Record<string, object>;
}

/** What the server said of itself, in the same shape for every revision. */
export interface InitializeResult extends Result {
  protocolVersion: string;
  capabilities: ServerCapabilities;
  serverInfo: Implementation;
  instructions?: string;
}
