import type { JsonObject } from '../support/objects.js';
import { flattened, spellingsFor } from './entry-keys.js';
import { fieldIn, KEYS, type Field, type FieldName, type Spellings } from './fields.js';
import type { Host, Transport } from './hosts/host.js';
import type { ValueReader } from './value-reader.js';

/** What the file around an entry says about it. */
export interface Surroundings {
  host?: Host;
  /** Spring lists servers by transport. */
  type?: Transport;
  /** opencode's group `mcp.servers` has another than the rest of its file. */
  switchKey?: string;
  /** Settings for all of the file's servers, under the keys of an entry. */
  defaults?: JsonObject;
}

/** Finds the fields of one entry, under whichever keys it has them. */
export class EntryFields {
  readonly raw: JsonObject;
  readonly keys: Spellings;

  constructor(
    written: JsonObject,
    readonly values: ValueReader,
    readonly around: Surroundings = {},
  ) {
    this.raw = flattened(written);
    this.keys = values.isFromFile ? spellingsFor(this.raw, around.host) : KEYS;
  }

  /** The first of these that has a value. */
  find(...names: FieldName[]): Field | undefined {
    const spellings = names.flatMap((name) => this.keys[name]);
    return fieldIn(this.raw, spellings);
  }

  read<T>(name: FieldName, convert: (field: Field) => T): T | undefined {
    const field = this.find(name);
    return field && convert(field);
  }
}

/** A later table wins, and takes a name out with undefined. */
export function merged(
  ...tables: (Record<string, string | undefined> | undefined)[]
): Record<string, string> | undefined {
  const all = Object.fromEntries(tables.flatMap((table) => Object.entries(table ?? {})));
  const entries = Object.entries(all).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
