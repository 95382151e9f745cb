// What a test may tell a fake server.
import { atLeast, OBJECT, oneOf, rule, TEXT, type Rules } from '../protocol/check-options.js';
import { PROTOCOL_VERSIONS } from '../protocol/versions.js';
import { isObject } from '../support/objects.js';

export const SERVER_RULES: Rules = {
  protocolVersion: { ...oneOf(...PROTOCOL_VERSIONS), expected: `one of ${PROTOCOL_VERSIONS.join(', ')}` },
  name: TEXT,
  instructions: TEXT,
  capabilities: OBJECT,
  pageSize: atLeast(1),
  tools: OBJECT,
  resources: OBJECT,
  prompts: OBJECT,
  methods: OBJECT,
};

const PLAIN_FAULT = oneOf('drop', 'drop-after-running', 'silence');

export const FAULT = rule("'drop', 'drop-after-running', 'silence', { error }, { raw } or { status }", (fault) =>
  isObject(fault) ? ['error', 'raw', 'status'].some((field) => field in fault) : PLAIN_FAULT.holds(fault),
);
