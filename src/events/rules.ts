// What every way of subscribing asks of its arguments.
import { orNull, rule, type Rules } from '../protocol/check-options.js';
import { REQUEST_RULES } from '../session/settings.js';
import type { WatchEventsRequest } from './types.js';

export const REQUEST = rule(
  "an object such as { name: 'issue.opened' }",
  (value) => typeof (value as WatchEventsRequest | null)?.name === 'string',
);

export const SUBSCRIPTION_RULES: Rules = {
  ...REQUEST_RULES,
  cursor: orNull(rule('a string from an earlier update', (value) => typeof value === 'string')),
  maxAge: rule('a number, 0 or more', (value) => Number.isFinite(value) && (value as number) >= 0),
};
