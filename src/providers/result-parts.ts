import { checkValue, rule } from '../protocol/check-options.js';
import type { CallToolResult, ContentBlock } from '../protocol/types/index.js';
import { isObject } from '../support/objects.js';

export type ResultPart = { type: 'text'; text: string } | { type: 'media'; mimeType: string; data: string };

export const PDF = 'application/pdf';
export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/webp', 'image/gif'] as const;

/** A promise or an Observable would be shown to the model as a result without output. */
const RESULT = rule(
  'what callTool emits, not its Observable or a promise',
  (result) =>
    isObject(result) && typeof (result.then ?? result.subscribe) !== 'function' && Array.isArray(result.content ?? []),
);

/** A result as text and the media that a provider accepts. Other media are named in text. It is never empty. */
export function partsOf(result: CallToolResult, accepted: readonly string[]): ResultPart[] {
  checkValue('result', result, RESULT);
  const blocks = result.content ?? [];
  const parts = blocks
    .map((block) => partOf(block, accepted))
    .filter((part) => part.type !== 'text' || part.text.trim());
  if (result.structuredContent !== undefined) {
    const json = JSON.stringify(result.structuredContent);
    if (!parts.some((part) => part.type === 'text' && compactJson(part.text) === json)) parts.push(text(json));
  }
  return parts.length > 0 ? parts : [text('(no output)')];
}

export function textOf(parts: ResultPart[]): string {
  return parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n');
}

function partOf(block: ContentBlock, accepted: readonly string[]): ResultPart {
  switch (block.type) {
    case 'text':
      return text(block.text);
    case 'image':
    case 'audio':
      return media(block.type, block.mimeType, block.data, accepted);
    case 'resource_link':
      return text(`[resource ${block.name}: ${block.uri}]${block.description ? ` ${block.description}` : ''}`);
    case 'resource': {
      const { uri, mimeType, blob, text: body } = block.resource;
      return blob === undefined
        ? text(`[resource ${uri}]\n${body}`)
        : media(`resource ${uri}`, mimeType, blob, accepted);
    }
    default:
      return text(JSON.stringify(block));
  }
}

function media(what: string, declared = 'unknown type', data: string, accepted: readonly string[]): ResultPart {
  const mimeType = declared
    .toLowerCase()
    .replace(/\s*;.*/, '')
    .replace('image/jpg', 'image/jpeg');
  if (accepted.includes(mimeType)) return { type: 'media', mimeType, data };
  return text(`[${what} (${mimeType}) cannot be shown here]`);
}

function text(value: string): ResultPart {
  return { type: 'text', text: value };
}

/**
 * Whether the structured content can stand in for `text`, which says no more. Gemini takes a `$ref` key in it for the
 * name of an attachment and refuses the whole request, so such content stays text.
 */
export function goesAsValue(text: string, { structuredContent }: CallToolResult): boolean {
  const json: string | undefined = JSON.stringify(structuredContent);
  return json !== undefined && compactJson(text) === json && !json.includes('"$ref":');
}

/** Servers are asked to repeat structured content as text, and the model needs it only once. */
function compactJson(json: string): string | undefined {
  try {
    return JSON.stringify(JSON.parse(json));
  } catch {
    return undefined;
  }
}
