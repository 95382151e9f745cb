import { accessSync, constants, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../support/objects.js';
import { Failure } from '../failure.js';
import { notWritten } from '../terminal/stdout.js';

export interface Binary {
  kind: 'image' | 'audio' | 'resource';
  mimeType: string;
  bytes: Uint8Array;
}

/** Only these, so that a server cannot have a script or a program saved under a name that runs. */
const EXTENSIONS = new Map([
  ...['png', 'gif', 'webp', 'avif', 'bmp', 'tiff'].map((type) => [`image/${type}`, type] as const),
  ...['wav', 'ogg', 'flac', 'webm'].map((type) => [`audio/${type}`, type] as const),
  ['image/jpeg', 'jpg'],
  ['image/svg+xml', 'svg'],
  ['audio/mpeg', 'mp3'],
  ['video/mp4', 'mp4'],
  ['application/pdf', 'pdf'],
  ['application/zip', 'zip'],
  ['application/gzip', 'gz'],
  ['text/plain', 'txt'],
]);

/** Call it before the request: a tool must not run if its result would then be lost. */
export function prepareFolder(folder: string | undefined): void {
  if (folder === undefined) return;
  try {
    mkdirSync(folder, { recursive: true });
    accessSync(folder, constants.W_OK);
  } catch (error) {
    throw new Failure(`The folder for --save cannot be used: ${messageOf(error)}`);
  }
}

/** Writes a new file, and gives its path. No part of its name comes from the server. */
export function save(folder: string, { kind, mimeType, bytes }: Binary): string {
  const extension = EXTENSIONS.get(mimeType.replace(/;.*/s, '').trim().toLowerCase()) ?? 'bin';
  for (let number = 1; ; number++) {
    const path = join(folder, `${kind}-${number}.${extension}`);
    try {
      // This flag refuses a name that is taken, also by a link.
      writeFileSync(path, bytes, { flag: 'wx' });
      return path;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw notWritten(error);
    }
  }
}
