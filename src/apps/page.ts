import { protocolError } from '../protocol/errors.js';
import type { ResourceContents } from '../protocol/types.js';
import { APP_MIME_TYPE } from '../protocol/ui-meta.js';
import { bytesOf } from '../support/bytes.js';
import { attempt, fieldsOf, filterFields, isObject, mapValues } from '../support/objects.js';

const DOMAIN_LISTS = ['connectDomains', 'resourceDomains', 'frameDomains', 'baseUriDomains'] as const;
const PERMISSIONS = ['camera', 'microphone', 'geolocation', 'clipboardWrite'] as const;
/** Nothing in it can end a source, a directive, a header or an attribute, or make a keyword. */
const ONE_SOURCE = /^[\w*:/.~%@+-]+$/;

export type AppCsp = Partial<Record<(typeof DOMAIN_LISTS)[number], string[]>>;
export type AppPermissions = Partial<Record<(typeof PERMISSIONS)[number], Record<string, never>>>;

export interface AppPage {
  uri: string;
  mimeType: typeof APP_MIME_TYPE;
  html: string;
  /** The domains that the page asks for. Each is safe to put in a `Content-Security-Policy`. */
  csp?: AppCsp;
  permissions?: AppPermissions;
  /** All of the resource's `_meta.ui`, such as `prefersBorder`. Only `csp` and `permissions` are checked. */
  meta: Record<string, unknown>;
}

/** @internal `listed` gives the `_meta.ui` of the list's entry, which counts if the contents have none. */
export async function pageOf(uri: string, contents: ResourceContents[], listed: () => unknown): Promise<AppPage> {
  const content = contents.find((each) => each.uri === uri && isAppType(each));
  if (!content) throw protocolError(`The app's resource has no contents with its URI and the type ${APP_MIME_TYPE}.`);
  const html = content.text ?? attempt(() => new TextDecoder().decode(bytesOf(atob(content.blob))));
  if (html === undefined) throw protocolError("The blob of the app's resource is not base64.");

  const ui = fieldsOf(content._meta?.ui ?? (await listed()));
  const checked = {
    csp: known(ui.csp, DOMAIN_LISTS, sourcesIn),
    permissions: known(ui.permissions, PERMISSIONS, () => ({})),
  };
  return { uri, mimeType: APP_MIME_TYPE, html, ...checked, meta: { ...ui, ...checked } };
}

function isAppType({ mimeType }: ResourceContents): boolean {
  return mimeType?.replaceAll(' ', '').toLowerCase() === APP_MIME_TYPE;
}

function known<Value>(given: unknown, names: readonly string[], read: (value: unknown) => Value) {
  if (!isObject(given)) return undefined;
  const asked = filterFields(given, (value, name) => Boolean(value) && names.includes(name));
  return mapValues(asked, read);
}

function sourcesIn(list: unknown): string[] {
  return [list].flat().filter((each): each is string => typeof each === 'string' && ONE_SOURCE.test(each));
}
