// The arguments of subscribing and unsubscribing: checked, and copied so that the caller cannot change them later.
import { ANYTHING, checkValue, LIMIT, named, rule } from '../../protocol/check-options.js';
import { sendable } from '../../protocol/sendable.js';
import { ownOptions } from '../../session/settings.js';
import { REQUEST, SUBSCRIPTION_RULES, WEBHOOK_RULES } from '../rules.js';
import { SECRET } from './secret.js';
import type { SubscribeWebhookOptions, WebhookTarget } from './types.js';

const TARGET = named('an object such as { name, url }', { ...REQUEST.fields, url: ANYTHING });
const HTTPS_URL = rule('an https URL, as a string', isHttpsUrl);

export function ownTarget(target: WebhookTarget): WebhookTarget {
  checkValue('target', target, TARGET);
  checkValue('target.url', target.url, HTTPS_URL);
  return sendable(target, 'target');
}

export function ownSubscribeOptions(options: SubscribeWebhookOptions): SubscribeWebhookOptions {
  checkValue('secret', options?.secret, SECRET);
  return ownOptions(options, { ...WEBHOOK_RULES, ...SUBSCRIPTION_RULES, secret: SECRET, ttl: LIMIT });
}

function isHttpsUrl(value: unknown): boolean {
  return typeof value === 'string' && URL.canParse(value) && new URL(value).protocol === 'https:';
}
