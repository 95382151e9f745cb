// What every way of subscribing asks of its arguments.
import { ANYTHING, OBJECT, only, orNull, rule, TEXT, type Rule, type Rules } from '../protocol/check-options.js';
import { REQUEST_RULES } from '../session/settings.js';
import type { WatchEventsRequest } from './types.js';

export const REQUEST: Rule = {
  expected: "an object such as { name: 'issue.opened' }",
  holds: (value) => typeof (value as WatchEventsRequest | null)?.name === 'string',
  fields: { name: ANYTHING, arguments: OBJECT },
};

export const WEBHOOK_RULES = only(REQUEST_RULES, 'headers', 'meta', 'context', 'timeout');

export const SUBSCRIPTION_RULES: Rules = {
  ...only(REQUEST_RULES, 'headers', 'meta', 'context'),
  cursor: orNull(rule('a string from an earlier update', TEXT.holds)),
  maxAge: rule('a number, 0 or more', (value) => Number.isFinite(value) && (value as number) >= 0),
};
