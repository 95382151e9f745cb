// What every way of subscribing asks of its arguments.
import { ANYTHING, named, OBJECT, only, orNull, rule, TEXT, type Rules } from '../protocol/check-options.js';
import { REQUEST_RULES } from '../session/settings.js';

export const REQUEST = named("an object such as { name: 'issue.opened' }", { name: ANYTHING, arguments: OBJECT });

export const WEBHOOK_RULES = only(REQUEST_RULES, 'headers', 'meta', 'context', 'timeout');

export const SUBSCRIPTION_RULES: Rules = {
  ...only(REQUEST_RULES, 'headers', 'meta', 'context'),
  cursor: orNull(rule('a string from an earlier update', TEXT.holds)),
  maxAge: rule('a number, 0 or more', (value) => Number.isFinite(value) && (value as number) >= 0),
};
