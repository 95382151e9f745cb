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

interface Output {
  /** What `--json` prints. */
  result: object;
  blocks: ContentBlock[];
  /** What the server has done, for the error. */
  done: string;
  /** More will follow on the same stream. */
  isOneOfMany?: boolean;
}

/**
 * A lone image, audio clip or resource is written as it is, so that `… > file` is a copy. Where something binary has no
 * place to go, the rest is still printed before this fails, since the result may not be had again.
 */
export function printResult({ result, blocks, done, isOneOfMany }: Output, options: Options): void {
  if (options.json) {
    printJson(result, { onOneLine: isOneOfMany });
    return saveBlocks(blocks, options);
  }
  const isLone = blocks.length === 1 && !isOneOfMany;
  const lost: string[] = [];
  for (const block of blocks) {
    const binary = binaryIn(block);
    if (!binary) writeText(isLone && block.type === 'resource' ? textIn(block) : endLine(textIn(block)));
    else if (options.save !== undefined) print(save(options.save, binary));
    else if (isLone && !isTerminal) write(binary.bytes);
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

export function printResource(result: ReadResourceResult, options: Options, { isOneOfMany = false } = {}): void {
  const blocks = result.contents.map((resource): ContentBlock => ({ type: 'resource', resource }));
  printResult({ result, blocks, done: 'The resource was read', isOneOfMany }, options);
}

/** A block that is malformed, or of a kind that is newer than this command, is shown as JSON. */
export function textIn(block: ContentBlock): string {
  const binary = binaryIn(block);
  if (binary) return describe(binary);
  if (block.type === 'text') return asText(block.text ?? block);
  if (block.type === 'resource_link') return asText(block.uri ?? block);
  return asText((block.type === 'resource' ? block.resource?.text : undefined) ?? block);
}

export function binaryIn(block: ContentBlock): Binary | undefined {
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
