import { namesSecret } from '../../support/secrets.js';
import type { EntryOrigin } from './origin.js';
import type { Variables } from './variables.js';

/** A shorter value, such as a port, turns up by chance in text that has nothing to do with its variable. */
const SHORTEST = 6;
/** A value of this length is no chance even in another config. */
const UNMISTAKABLE = 16;
const MOST_REMEMBERED = 10_000;
const FOLDER = /^\$\{(workspace\w+|userHome|user\.\w+|cwd|(env:)?(HOME|USERPROFILE))\}$/;

interface Expansion {
  server: string;
  value: string;
  reference: string;
}

/** What this process has expanded, the latest last. A deep copy loses its origin, and only its values can tell it. */
const remembered = new Map<string, Expansion>();

export function remember(server: string, variables: Variables): void {
  for (const [value, reference] of hiddenValues(variables)) {
    const key = JSON.stringify([server, value]);
    remembered.delete(key);
    remembered.set(key, { server, value, reference });
  }
  for (const key of remembered.keys()) {
    if (remembered.size <= MOST_REMEMBERED) break;
    remembered.delete(key);
  }
}

/**
 * Makes the function that puts references back into a text about to be saved under `server`. In rising order of
 * trust, it knows the variables whose names say that they are secret, what this process expanded, what the other
 * entries did, and what this one did.
 */
export function concealer(
  server: string | undefined,
  origin: EntryOrigin | undefined,
  others: EntryOrigin[],
  env: Record<string, string | undefined>,
): (text: string) => string {
  const references = new Map<string, string>();
  for (const [name, value = ''] of Object.entries(env)) {
    if (value.length >= SHORTEST + 2 && isSecret(name, value)) references.set(value, `\${${name}}`);
  }
  const all = [...remembered.values()];
  const namesakes = all.filter((each) => each.server === server);
  for (const { value, reference } of all) if (value.length >= UNMISTAKABLE) references.set(value, reference);
  /** Short secrets, which count only as a whole text. */
  const whole = new Map<string, string>();
  for (const { value, reference } of namesakes) {
    if (value.length >= SHORTEST) references.set(value, reference);
    else if (namesSecret(reference) || /\{(input|file):/.test(reference)) whole.set(value, reference);
  }
  for (const other of origin ? [...others, origin] : others) {
    for (const [value, reference] of hiddenValues(other.variables)) {
      if (value.length >= SHORTEST) references.set(value, reference);
    }
  }
  for (const [value, reference] of origin?.variables.references ?? []) {
    if (value.length >= SHORTEST || namesSecret(reference)) references.set(value, reference);
  }
  const values = [...references.keys()].sort((one, other) => other.length - one.length);
  return (text) => {
    const known = origin?.variables.templates.get(text) ?? whole.get(text);
    if (known !== undefined) return known;
    const present = values.filter((value) => text.includes(value));
    // References that the text has already are matched too, so that nothing inside them is replaced.
    const pattern = new RegExp([...present.map(escape), /\$\{[^{}]*\}/.source].join('|'), 'g');
    return text.replace(pattern, (match) => references.get(match) ?? match);
  };
}

/** What an entry took from outside its file. A default is in the file already, and a folder is no secret. */
function hiddenValues({ fileEnv, references }: Variables): [value: string, reference: string][] {
  const fromFile = Object.entries(fileEnv)
    .filter(([name, value]) => value.length >= (namesSecret(name) ? SHORTEST : 2 * SHORTEST))
    .map(([name, value]): [string, string] => [value, `\${${name}}`]);
  const expanded = [...references].filter(
    ([value, reference]) => !reference.includes(value) && !FOLDER.test(reference),
  );
  return [...fromFile, ...expanded];
}

/** PWD, SSH_AUTH_SOCK and DESKTOP_SESSION sound secret, but hold paths and plain words. */
function isSecret(name: string, value: string): boolean {
  return (
    namesSecret(name) && !/^(OLD)?PWD$|_SOCK$|^(XDG|DESKTOP|DBUS|GDM)|AUTHOR(_|ITY|$)/.test(name) && /\S/.test(value)
  );
}

function escape(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
