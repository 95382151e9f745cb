import { define } from '../../hub/definition.js';
import type { HubServer } from '../../hub/index.js';
import { Failure } from '../failure.js';
import type { Options } from '../options.js';
import { keptEntry } from '../sessions/kept-server.js';
import type { Server } from './target.js';

/** Gives the hub's entry for one of the servers that are started. */
export type EntryMaker = (server: Server, all: Server[]) => HubServer;

/** The client that counts is the one of the stored login, and not the one that the entry names now. */
export const plainEntry = ({ entry }: Server) => ({ ...entry, oauth: undefined });

/** For `--record` and `--replay`, which alone load the code for those. */
export async function recordingEntries(options: Options): Promise<EntryMaker | undefined> {
  const path = options.record ?? options.replay;
  if (path === undefined) return undefined;
  const { record, replay } = await import('../../testing/index.js');
  return (server, all) => {
    if (all.length > 1) throw new Failure('A recording is of one server. Choose it with --server.');
    const entry = plainEntry(server);
    if (options.replay !== undefined) return { ...entry, error: undefined, transport: replay(path) };
    // Only the process that keeps it knows its secrets.
    if (keptEntry(server, options)) throw new Failure('A server that a session keeps cannot be recorded.');
    return entry.error ? entry : { ...entry, transport: record(define(server.name, entry).client.server, path) };
  };
}
