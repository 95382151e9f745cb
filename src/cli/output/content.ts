import type { ContentBlock, ReadResourceResult } from '../../index.js';
import { bytesIn } from '../../providers/media.js';
import { asText } from '../../support/objects.js';
import { Failure, Status } from '../failure.js';
import type { Options } from '../invocation.js';
import { oneLine } from '../terminal/printable.js';
import { say } from '../terminal/stderr.js';
import { endLine, isTerminal, print, printJson, write, writeText } from '../terminal/stdout.js';
import { save, type Binary } from './save.js';
import { sizeOf } from './size.js';

/** Gives a file or a pipe the bytes of an image, audio or blob that is the whole result. False if it is not that case. */
export function writeLoneBinary([block, ...others]: ContentBlock[], options: Options): boolean {
  const binary = block && others.length === 0 && !isTerminal && options.save === undefined && binaryIn(block);
  if (binary) write(binary.bytes);
  return Boolean(binary);
}

/**
 * Prints each text, and saves what is binary and prints its path. Without a folder it still prints all that it can,
 * since the result may not be had again, and then fails. `done` says what the server has done.
 */
export function printBlocks(blocks: ContentBlock[], { save: folder }: Options, done: string): void {
  const lost: string[] = [];
  for (const block of blocks) {
    const binary = binaryIn(block);
    if (!binary) writeText(endLine(textIn(block)));
    else if (folder !== undefined) print(save(folder, binary));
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
  if (folder === undefined) return;
  for (const binary of blocks.map(binaryIn)) if (binary) say(`Saved ${save(folder, binary)}`);
}

/** Lone contents are written as they are, with no line end added, so that `read … > file` is a copy. */
export function printResource(result: ReadResourceResult, options: Options, { isOneOfMany = false } = {}): void {
  const blocks = result.contents.map((resource): ContentBlock => ({ type: 'resource', resource }));
  const lone = blocks.length === 1 && !isOneOfMany ? blocks[0] : undefined;
  if (options.json) {
    printJson(result, { onOneLine: isOneOfMany });
    saveBlocks(blocks, options);
  } else if (lone && !binaryIn(lone)) {
    writeText(textIn(lone));
  } else if (isOneOfMany || !writeLoneBinary(blocks, options)) {
    printBlocks(blocks, options, 'The resource was read');
  }
}

export function textBlock(text: string): ContentBlock {
  return { type: 'text', text };
}

/** A block that is malformed, or of a kind that is newer than this command, is shown as JSON. */
export function textIn(block: ContentBlock): string {
  const binary = binaryIn(block);
  if (binary) return describe(binary);
  if (block.type === 'text') return asText(block.text ?? block);
  if (block.type === 'resource_link') return asText(block.uri ?? block);
  return asText((block.type === 'resource' ? block.resource?.text : undefined) ?? block);
}

function binaryIn(block: ContentBlock): Binary | undefined {
  if (block.type === 'image' || block.type === 'audio') return binaryOf(block.type, block.mimeType, block.data);
  return block.type === 'resource' ? binaryOf('resource', block.resource?.mimeType, block.resource?.blob) : undefined;
}

function binaryOf(kind: Binary['kind'], mimeType: unknown, payload: unknown): Binary | undefined {
  const bytes = typeof payload === 'string' && bytesIn(payload);
  if (!bytes) return undefined;
  return { kind, mimeType: asText(mimeType ?? 'application/octet-stream'), bytes };
}

function describe({ kind, mimeType, bytes }: Binary): string {
  return `[${kind}: ${oneLine(mimeType)}, ${sizeOf(bytes.length)}]`;
}
