import { attempt } from '../support/objects.js';
import { merged, type EntryFields } from './entry-fields.js';
import { nestedHeaders } from './entry-keys.js';
import { FieldFault, foldKey, type Field } from './fields.js';
import type { Transport } from './hosts/host.js';
import { hasPlaceholder } from './placeholders.js';
import { mapLeaves } from './tree.js';
import type { ServerEntry } from './types.js';

export function readRemote(fields: EntryFields, urlField: Field, type: Transport | undefined): ServerEntry {
  const { values, around } = fields;
  let url = values.text(urlField).trim();
  const endpoint = fields.find('endpoint');
  if (endpoint?.key !== urlField.key) {
    const usual = !around.type || /\/(sse|mcp)\/?(\?|$)/.test(url) ? '' : type === 'sse' ? '/sse' : '/mcp';
    const path = endpoint ? values.text(endpoint).trim() : usual;
    if (around.type && /\/\/[^/]+\/[^?]/.test(url)) {
      values.warn(
        urlField.key,
        "has a path, which is kept here; Spring's default client puts the endpoint in its place",
      );
    }
    url = join(url, path);
  }
  if (!hasPlaceholder(url) && !isHttpUrl(url))
    throw new FieldFault(urlField.key, 'must be a URL that starts with http:// or https://');
  const isHttp = foldKey(urlField.key) === 'httpurl';
  return mapLeaves({ url, type: type ?? (isHttp ? 'http' : undefined), headers: readHeaders(fields) });
}

function readHeaders(fields: EntryFields): Record<string, string> | undefined {
  const { values, around } = fields;
  const { variables } = values;
  const named = Object.entries(fields.read('envHeaders', (field) => values.table(field)) ?? {});
  for (const [header, name] of named) {
    if (name && variables?.optional(name) === undefined) {
      values.warn(`env_http_headers.${header}`, `${lacking(name)}, so the header is left out`);
    }
  }
  const token =
    fields.read('bearerVariable', (field) => {
      const name = values.text(field);
      const value = variables?.optional(name);
      if (!value) throw new FieldFault(field.key, lacking(name), { reason: 'missing-variable' });
      return value;
    }) ?? fields.read('bearer', (field) => values.text(field));
  const written = [around.defaults ?? {}, fields.raw].map((table) => nestedHeaders(table, around.host));
  return merged(
    ...[...written, fields.find('headers')].map((field) => field && values.table(field)),
    Object.fromEntries(named.map(([header, name]) => [header, name && variables?.optional(name)])),
    token === undefined ? undefined : { Authorization: /^Bearer /.test(token) ? token : `Bearer ${token}` },
  );
}

/** A token that was pasted where its variable's name belongs must not be shown. */
function lacking(name: string): string {
  const isName = name.split('_').every((word) => /^([A-Z]*|[a-z]*)\d{0,3}[A-Z]?$/.test(word));
  return isName ? `needs the variable ${name}, which is not set` : 'must name a variable that is set';
}

function join(base: string, path: string): string {
  if (!path || /^https?:\/\//i.test(path)) return path || base;
  return `${base.replace(/\/$/, '')}/${path.replace(/^\//, '')}`;
}

function isHttpUrl(url: string): boolean {
  // A page may name a server relative to itself.
  return /^https?:/.test(attempt(() => new URL(url, globalThis.location?.href).href) ?? '');
}
