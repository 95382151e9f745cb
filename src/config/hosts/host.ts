import type { JsonObject } from '../../support/objects.js';
import type { FieldName } from '../fields.js';
import type { Form } from '../references.js';
import type { ServerEntry } from '../types.js';

/** How one program reads its config. */
export interface Host {
  name: string;
  /** The paths of its files, with `/` and in lower case. */
  path: RegExp;
  /** Where the command looks. `APP` and `CONFIG` are the platform's folders. */
  user: string[];
  /** A variable that names another folder for the start of those paths. */
  movedBy?: [variable: string, start: string];
  project: string[];
  /** Where its servers are, as a dotted path. */
  root: string;
  /** Where they go in those of its files that hold other things too. */
  nestedRoots?: [file: RegExp, root: string][];
  /** The fields that it has, each under its keys. The first is written. */
  keys: Partial<Record<FieldName, string[]>>;
  /** The `type` to write for a transport, where it is not ours. An empty one is left out. */
  types?: Partial<Record<Transport, string>>;
  /** Whether a URL needs its transport named. */
  needsType?: boolean;
  lacks?: Transport[];
  /** Whether it refuses keys that it does not know, such as this library's own. */
  isStrict?: boolean;
  /** What a new entry, and the file, must have. */
  required?: { local?: JsonObject; entry?: JsonObject; file?: JsonObject };
  /** A bare `timeout`: ms to its unit, the least that counts and the most in that unit, and the path of one for all. */
  timeout?: { unit: number; least?: number; most?: number; forAll?: string };
  /** The references that it expands, those to write first. */
  forms: Form[];
  /** The only fields in which it does. */
  expandsIn?: RegExp;
  /** Whether a reference that it does not expand stays text here too. */
  isLiteral?: boolean;
  /** Whether `~` is the home folder in `args`. */
  hasHomeInArgs?: boolean;
  /** Whether `command` is a list that holds the arguments too. */
  hasCommandList?: boolean;
  /** Whether it takes a whole command line for `command`. */
  splitsCommand?: boolean;
  /** Where a server without `cwd` starts, if not in the folder of the host's process. */
  startsIn?: 'workspace' | 'workspace or home' | 'folder of the file';
  /** The dotted paths of lists of servers: those that are off, the only ones that are on, and the list to add to. */
  switches?: { off: string[]; only?: string[]; written?: string };
  /** What it says of one server outside that server's entry. */
  rules?: Rules;
  /** The dotted paths that bring in servers from other files. */
  imports?: string[];
  /** The dotted paths of limits on tools that are not followed here. */
  unfollowed?(tree: JsonObject): string[];
  /** Why it would not take this server, if so. */
  refuses?(server: string, entry: ServerEntry): string | undefined;
}

export type Transport = NonNullable<ServerEntry['type']>;

export type Limits = Pick<ServerEntry, 'disabled' | 'includeTools' | 'excludeTools'>;

export interface Rules {
  /** The dotted paths that hold them. */
  keys: string[];
  /** Gives the reader of each server's limits. It calls `warn` for a rule that it cannot follow. */
  read(tree: JsonObject, file: string): (server: string, warn: (key: string, message: string) => void) => Limits;
  /** Sets the tool lists of these servers, for a host that has none in an entry. */
  write?(tree: JsonObject, servers: Map<string, Limits>, file: string): void;
}
