import { checkValue, rule } from '../protocol/check-options.js';
import type { CallToolResult } from '../protocol/types.js';
import { parseJson, reparseWithDigits, writeJson, writeRounded } from '../support/json.js';
import {
  asText,
  attempt,
  canonicalJson,
  isContainer,
  isObject,
  isSameJson,
  type JsonObject,
} from '../support/objects.js';
import { jsonIn, MAY_BE_JSON } from './fit-arguments.js';
import { MediaGate, textInBlob, type Media, type MediaLimits } from './media.js';
import { wellFormedCopy } from './schema-repair.js';

/** A promise or an Observable would be shown to the model as a result without output. */
const RESULT = rule(
  'what callTool emits, not its Observable or a promise',
  (result) =>
    isObject(result) && typeof (result.then ?? result.subscribe) !== 'function' && Array.isArray(result.content ?? []),
);

/** A result as text and the media that a provider accepts. Other media are named in text. It is never empty. */
export function partsOf(result: CallToolResult, limits: MediaLimits): ResultPart[] {
  checkValue('result', result, RESULT);
  const gate = new MediaGate(limits);
  // Loops, since V8 compiles a chain of `map` and `filter` over again for each of its links, and every call comes here.
  const readings: Reading[] = [];
  const payloads: string[] = [];
  for (const block of result.content ?? []) {
    const reading = readBlock(block, gate);
    readings.push(reading);
    if (reading.payload !== undefined) payloads.push(reading.payload);
  }
  const parts: ResultPart[] = [];
  for (const { part } of withoutCopies(readings)) if (part.type !== 'text' || part.text.trim()) parts.push(part);
  const rest = restOf(result.structuredContent, payloads);
  if (rest) parts.push(textPart(rest));
  return parts.length > 0 ? parts : [textPart('(no output)')];
}

export function textIn(parts: ResultPart[]): string {
  const texts = [];
  for (const part of parts) if (part.type === 'text') texts.push(part.text);
  return texts.join('\n');
}

/** One text, unless there are media. */
export function textOrBlocks<Block>(parts: ResultPart[], toBlock: (media: Media) => Block) {
  if (parts.every(({ type }) => type === 'text')) return textIn(parts);
  return parts.map((part) => (part.type === 'text' ? part : toBlock(part)));
}

/** Some servers send a document as a resource, and again as plain text for the clients that show no resources. */
function withoutCopies(readings: Reading[]): Reading[] {
  if (readings.length < 2) return readings;
  const isPlain = ({ part, payload }: Reading) => part.type === 'text' && part.text === payload;
  const inResources = new Set(readings.filter((each) => !isPlain(each)).map(({ payload }) => payload));
  const kept = readings.filter((each) => !isPlain(each) || !inResources.has(each.payload));
  const seen = new Set<string>();
  // A repeat may be one item of a list, so it keeps its place.
  return kept.map(({ part, payload = '' }) => {
    const content = part.type === 'text' ? part.text : part.data;
    if (seen.has(content)) return { part: textPart(POINTER) };
    if (payload.length >= WORTH_A_POINTER && (part.type === 'media' || content.endsWith(payload))) seen.add(content);
    return { part };
  });
}

export type ResultPart = { type: 'text'; text: string } | Media;

/** What a model gets of one content block. */
interface Reading {
  part: ResultPart;
  /** The text or base64 as the server sent it, by which a repeat is known. */
  payload?: string;
}

/** It takes whatever a server has put among the blocks. */
function readBlock(block: unknown, gate: MediaGate): Reading {
  if (!isObject(block)) return readText(block);
  const { type, mimeType, data } = block;
  if (type === 'text') return readText(block.text);
  if (type === 'resource')
    return isObject(block.resource) ? readResource(block.resource, gate) : readText(block.resource);
  if (type === 'resource_link') {
    const [name, uri, description] = [block.name, block.uri, block.description].map(wordsOf);
    return { part: textPart(`[resource ${name || uri}: ${uri}] ${description}`.trimEnd()) };
  }
  const isMedia = type === 'image' || type === 'audio' || (typeof data === 'string' && (mimeType || type === 'video'));
  if (!isMedia) return readText(block);
  const drawing = /^image\/svg/i.test(wordsOf(mimeType)) && textInBlob(data, '');
  return drawing ? readLabelled('SVG image', drawing) : readMedia(wordsOf(type), mimeType, data, gate);
}

export function textPart(text: string): ResultPart {
  return { type: 'text', text: text.toWellFormed() };
}

function readText(value: unknown): Reading {
  const payload = wordsOf(value);
  return { part: textPart(payload), payload };
}

function readLabelled(label: string, payload: string): Reading {
  return { part: textPart(`[${label}]\n${payload}`), payload };
}

function readResource({ uri, mimeType, text, blob }: JsonObject, gate: MediaGate): Reading {
  const label = `resource ${wordsOf(uri)}`.trimEnd();
  // Serializers that write every field send the unused one as null or empty.
  const body = text || !blob ? wordsOf(text) : textInBlob(blob, wordsOf(mimeType));
  return body === undefined ? readMedia(label, mimeType, blob, gate) : readLabelled(label, body);
}

function readMedia(label: string, contentType: unknown, data: unknown, gate: MediaGate): Reading {
  const declared = (wordsOf(contentType).split(';')[0] as string).trim().toLowerCase().replace('/jpg', '/jpeg');
  const verdict = gate.admit(declared, data);
  const payload = typeof data === 'string' ? data : undefined;
  if (typeof verdict === 'object') return { part: verdict, payload };
  const reason = verdict ? `: ${verdict}` : '';
  return { part: textPart(`[${label} (${declared || 'unknown type'}) cannot be shown here${reason}]`), payload };
}

function wordsOf(value: unknown): string {
  return value == null ? '' : asText(value);
}

// Servers are asked to repeat structured content as text, and a model needs it only once.

/** A shorter string costs little to repeat, and may be the same by chance. */
const WORTH_A_POINTER = 32;
const POINTER = '(given above)';

/** What the model has yet to read of `structured`, given the `payloads` of the blocks. */
function restOf(given: unknown, payloads: string[]): string | undefined {
  if (given === undefined) return undefined;
  const json = writeJson(given);
  if (payloads.some((text) => text === json || isSameJson(jsonIn(text), given))) return undefined;
  // It is compared with what is parsed from the texts, where a long integer is a string.
  const structured = reparseWithDigits(json) ?? given;
  const values = valuesIn(payloads);
  const said = new Set<string>();
  for (const value of values) said.add(keyOf(value));
  const saysContainers = values.some(isContainer);
  const isSaid = (value: unknown) => (saysContainers || !isContainer(value)) && said.has(keyOf(value));
  const isEachSaid = (value: unknown) => Array.isArray(value) && value.length > 0 && value.every(isSaid);
  if ([structured, ...wrappedIn(structured)].some((value) => isSaid(value) || isEachSaid(value))) return undefined;

  if (structured === given && payloads.every(({ length }) => length < WORTH_A_POINTER)) return json;
  const isLongAndSaid = (value: unknown) =>
    typeof value === 'string' && value.length >= WORTH_A_POINTER && isSaid(value);
  // The copy has no bigint, whatever its size.
  return JSON.stringify(parseJson(json), (_key, value) => (isLongAndSaid(value) ? POINTER : value));
}

/**
 * Whether the structured content can stand in for `text`, which says no more. It cannot where it holds half of a
 * surrogate pair. Gemini takes a `$ref` key for the name of an attachment, and refuses the request.
 */
export function goesAsValue(text: string, structured: unknown): boolean {
  const json = MAY_BE_JSON.test(text) && attempt(() => JSON.stringify(structured));
  if (!json || /"\$ref":|\\ud[89a-f]/.test(json)) return false;
  return text === json || isSameJson(jsonIn(text), structured);
}

/** What a model knows once it has read these: each text, and the JSON in it, also after a lead-in or in a fence. */
function valuesIn(texts: string[]): unknown[] {
  const values: unknown[] = [...texts];
  for (const text of texts) {
    const value = jsonIn(text) ?? jsonIn(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1));
    if (value === undefined) continue;
    // A text may nest deeper than could be written again.
    const copy = wellFormedCopy(value);
    // A server that has rounded an id in its structured content only must not get the wrong one to the model too.
    for (const each of [copy, parseJson(writeRounded(copy))]) values.push(each, ...wrappedIn(each));
  }
  return values;
}

function wrappedIn(value: unknown): unknown[] {
  return isObject(value) && Object.keys(value).length === 1 ? Object.values(value) : [];
}

/** No other value's JSON starts with a quote. */
function keyOf(value: unknown): string {
  return typeof value === 'string' ? `"${value.trim()}` : canonicalJson(value);
}
