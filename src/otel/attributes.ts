// Names and values from the OpenTelemetry semantic conventions for MCP.
import type { Attributes } from '@opentelemetry/api';
import type { McpRequest } from '../client/options.js';
import { McpError } from '../protocol/errors.js';
import { isObject } from '../support/objects.js';

const RESOURCE_METHODS = ['resources/read', 'resources/subscribe', 'resources/unsubscribe'];

/** Arguments and results are left out: they may hold anything. */
export function describeRequest({ method, params, server }: McpRequest): { name: string; attributes: Attributes } {
  const attributes: Attributes = { 'mcp.method.name': method, 'rx_mcp.server': server, ...describeServer(server) };
  const target = typeof params?.name === 'string' ? params.name : undefined;
  if (method === 'tools/call') {
    Object.assign(attributes, { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': target });
  } else if (method === 'prompts/get') {
    attributes['gen_ai.prompt.name'] = target;
  } else {
    if (RESOURCE_METHODS.includes(method)) attributes['mcp.resource.uri'] = withoutCredentials(String(params?.uri));
    return { name: method, attributes };
  }
  return { name: target ? `${method} ${target}` : method, attributes };
}

export function describeFailure(error: unknown): Attributes {
  if (!(error instanceof McpError)) {
    return { 'error.type': isObject(error) && typeof error.name === 'string' ? error.name : '_OTHER' };
  }
  const { code, status = 0, kind } = error;
  if (code !== undefined) return { 'error.type': String(code), 'rpc.status_code': String(code) };
  return { 'error.type': status >= 400 ? String(status) : kind };
}

/** A transport of the user's has a label too, so one that is no URL does not prove stdio. */
function describeServer(label: string): Attributes {
  if (!/^https?:\/\//.test(label) || !URL.canParse(label)) return {};
  const { hostname, port, protocol } = new URL(label);
  return {
    'network.transport': 'tcp',
    'network.protocol.name': 'http',
    'server.address': hostname.replace(/^\[|\]$/g, ''),
    'server.port': Number(port || (protocol === 'https:' ? 443 : 80)),
  };
}

function withoutCredentials(uri: string): string {
  return uri.replace(/[?#].*/s, '').replace(/^([^/]*\/\/)[^/]*@/, '$1');
}
