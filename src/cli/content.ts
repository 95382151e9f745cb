import { accessSync, constants, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ContentBlock, ReadResourceResult } from '../index.js';
import { bytesIn } from '../providers/media.js';
import { asText, fieldsOf, type JsonObject, messageOf, valueAt } from '../support/objects.js';
import { Failure, Status } from './failure.js';
import type { Options } from './options.js';
import { oneLine, sizeOf } from './terminal/printable.js';
import { endLine, notWritten, print, printJson, say, write, writeText } from './terminal/streams.js';

/** `watch` has results that more will follow on the same stream. */
type Printing = Options & { isOneOfMany?: boolean };

/**
 * A lone image, audio clip or resource is written as it is, so that `… > file` is a copy. Where something binary has no
 * place to go, the rest is still printed before this fails, since the result may not be had again. `result` is
 * what `--json` prints, and `done` tells the error what the server has done.
 */
export function printResult(result: object, blocks: ContentBlock[], done: string, options: Printing): void {
  if (options.json) {
    printJson(result, options.isOneOfMany);
    return saveBlocks(blocks, options);
  }
  const isLone = blocks.length === 1 && !options.isOneOfMany;
  const lost: string[] = [];
  for (const block of blocks) {
    const binary = binaryIn(block);
    if (!binary) writeText(isLone && block.type === 'resource' ? textIn(block) : endLine(textIn(block)));
    else if (options.save) print(save(options.save, binary));
    else if (isLone && !process.stdout.isTTY) write(binary.bytes);
    else lost.push(describe(binary));
  }
  if (lost.length === 0) return;
  throw new Failure(
    `${done}, but ${lost.join(', ')} could not be written. Pass --save FOLDER or --json.`,
    Status.failed,
  );
}

/** For a result that is not printed block by block. The paths go to stderr. */
export function saveBlocks(blocks: ContentBlock[], { save: folder }: Options): void {
  for (const binary of blocks.map(binaryIn)) if (binary && folder) say(`Saved ${save(folder, binary)}`);
}

export function printResource(result: ReadResourceResult, options: Printing): void {
  const blocks = result.contents.map((resource): ContentBlock => ({ type: 'resource', resource }));
  printResult(result, blocks, 'The resource was read', options);
}

/** A block that is malformed, or of a kind that is newer than this command, is shown as JSON. */
export function textIn(block: ContentBlock): string {
  const binary = binaryIn(block);
  if (binary) return describe(binary);
  const { text, uri, resource } = fieldsOf(block);
  const texts: JsonObject = { text, resource_link: uri, resource: fieldsOf(resource).text };
  return asText(valueAt(texts, [block.type]) ?? block);
}

interface Binary {
  kind: string;
  mimeType: string;
  bytes: Uint8Array;
}

export function binaryIn(block: ContentBlock): Binary | undefined {
  const { type: kind } = block;
  const { mimeType, data, blob } = fieldsOf(kind === 'resource' ? block.resource : block);
  const payload = kind === 'resource' ? blob : /^(image|audio)$/.test(kind) && data;
  const bytes = typeof payload === 'string' ? bytesIn(payload) : undefined;
  return bytes && { kind, mimeType: asText(mimeType ?? 'application/octet-stream'), bytes };
}

function describe({ kind, mimeType, bytes }: Binary): string {
  return `[${kind}: ${oneLine(mimeType)}, ${sizeOf(bytes.length)}]`;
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
export function prepareFolder(folder: string): string {
  try {
    mkdirSync(folder, { recursive: true });
    accessSync(folder, constants.W_OK);
    return folder;
  } catch (error) {
    throw new Failure(`The folder for --save cannot be used: ${messageOf(error)}`);
  }
}

/** Writes a new file, and gives its path. No part of its name comes from the server. */
function save(folder: string, { kind, mimeType, bytes }: Binary): string {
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
