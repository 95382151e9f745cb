import { namesSecret } from '../../support/secrets.js';
import type { EntryOrigin } from './origin.js';

/** A shorter value, such as a port, turns up by chance in text that has nothing to do with its variable. */
const SHORTEST = 6;
const FOLDER = /^\$\{(workspace\w+|userHome|user\.\w+|cwd|(env:)?(HOME|USERPROFILE))\}$/;

/**
 * Makes the function that puts references back into a text about to be saved. It knows what this entry and the others
 * expanded, and the variables whose names say that they are secret, for a config that was copied and lost its origin.
 */
export function concealer(
  origin: EntryOrigin | undefined,
  others: EntryOrigin[],
  env: Record<string, string | undefined>,
): (text: string) => string {
  const references = new Map<string, string>();
  const learn = (variables: Record<string, string | undefined>, shortest: number) => {
    for (const [name, value = ''] of Object.entries(variables)) {
      if (value.length >= shortest && isSecret(name, value)) references.set(value, `\${${name}}`);
    }
  };
  learn(env, SHORTEST + 2);
  for (const other of origin ? [...others, origin] : others) {
    for (const [name, value] of Object.entries(other.variables.fileEnv)) {
      if (value.length >= (namesSecret(name) ? SHORTEST : 2 * SHORTEST)) references.set(value, `\${${name}}`);
    }
    for (const [value, reference] of other.variables.references) {
      // A default is in the file already, and a folder is no secret.
      if (other !== origin && (reference.includes(value) || FOLDER.test(reference))) continue;
      if (value.length >= SHORTEST || (other === origin && namesSecret(reference))) references.set(value, reference);
    }
  }
  const values = [...references.keys()].sort((one, other) => other.length - one.length);
  // References that the text has already are matched too, so that nothing inside them is replaced.
  const pattern = new RegExp([...values.map(escape), /\$\{[^{}]*\}/.source].join('|'), 'g');
  return (text) =>
    origin?.variables.templates.get(text) ?? text.replace(pattern, (match) => references.get(match) ?? match);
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
