import { McpError, type ResourceContents } from '../index.js';
import { bytesOf, sha256Of } from '../support/bytes.js';
import { attempt, isContainer } from '../support/objects.js';
import type { Skill, SkillFile, SkillResource } from './types.js';

const FRONTMATTER = /^\uFEFF?---[ \t]*\r?\n((?:[^\n]*\n)*?)---[ \t]*(?:\r?\n|$)/;

/** Quotes nothing of the file: an error may well be shown to a model. */
function refusal(uri: string, reason: 'content' | 'size' | 'digest' | 'frontmatter', detail: string): McpError {
  return new McpError('protocol', `${uri} failed verification: ${detail}`, { data: { uri, reason } });
}

/** The file in a `resources/read` result, if it is the one that `expected` describes. */
export async function verifiedFile(
  uri: string,
  contents: ResourceContents[],
  expected: SkillResource | undefined,
): Promise<SkillFile> {
  const content = contents.length === 1 ? contents[0] : contents.find((each) => each.uri === uri);
  const bytes = content && bytesIn(content);
  if (!bytes) throw refusal(uri, 'content', 'the server sent neither text nor base64 for it');
  if (expected && bytes.length !== expected.size)
    throw refusal(uri, 'size', `it has ${bytes.length} bytes, and the skill's entry says ${expected.size}`);
  if (expected && (await digestOf(bytes)) !== expected.digest.toLowerCase())
    throw refusal(uri, 'digest', "its digest is not the one in the skill's entry");
  return { uri, mimeType: content.mimeType, bytes, text: textOf(bytes) };
}

/** The Markdown of a `SKILL.md`, if its frontmatter is the entry's in every field. */
export async function verifiedBody({ uri, frontmatter }: Skill, text = ''): Promise<string> {
  const match = FRONTMATTER.exec(text);
  if (!match) throw refusal(uri, 'frontmatter', 'it does not start with frontmatter');
  const { parse } = await import('yaml');
  let parsed: unknown;
  try {
    parsed = parse(match[1] as string, { logLevel: 'error' });
  } catch {
    throw refusal(uri, 'frontmatter', 'its frontmatter is not valid YAML');
  }
  if (!isSame(frontmatter, parsed))
    throw refusal(uri, 'frontmatter', "its frontmatter differs from that in the skill's entry");
  return text.slice(match[0].length);
}

function isSame(listed: unknown, parsed: unknown): boolean {
  if (!isContainer(listed) || !isContainer(parsed)) return listed === parsed;
  const keys = Object.keys(listed);
  return (
    Array.isArray(listed) === Array.isArray(parsed) &&
    keys.length === Object.keys(parsed).length &&
    keys.every((key) => Object.hasOwn(parsed, key) && isSame(listed[key], parsed[key]))
  );
}

function bytesIn({ text, blob }: ResourceContents): Uint8Array<ArrayBuffer> | undefined {
  return text === undefined ? attempt(() => bytesOf(atob(blob))) : new TextEncoder().encode(text);
}

/** Decoded from the bytes, so that it holds nothing that the digest does not cover. */
function textOf(bytes: Uint8Array): string | undefined {
  return attempt(() => new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes));
}

async function digestOf(bytes: Uint8Array<ArrayBuffer>): Promise<string> {
  if (!globalThis.crypto?.subtle)
    throw new McpError(
      'unsupported',
      'verifying a skill needs Web Crypto. Serve the page over HTTPS or from localhost',
    );
  return `sha256:${await sha256Of(bytes)}`;
}
