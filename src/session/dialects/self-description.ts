import { conform } from '../../protocol/conform.js';
import { initializeResult } from '../../protocol/schemas.js';
import type { InitializeResult } from '../../protocol/types/index.js';
import { fieldsOf, mapValues, type JsonObject } from '../../support/objects.js';
import type { Reporter } from '../reporter.js';

/** What a server says of itself, in the same shape for every revision. */
export function selfDescription(fields: JsonObject, { report, label }: Reporter): InitializeResult {
  const capabilities = mapValues(fieldsOf(fields.capabilities), (value) => (value === true ? {} : value));
  const server = conform<Partial<InitializeResult>>(
    initializeResult,
    { ...fields, capabilities },
    'self-description',
    report,
  );
  return { ...server, serverInfo: { name: label, version: '', ...server.serverInfo } } as InitializeResult;
}
