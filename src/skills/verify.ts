// A skill's entry, and whether the files that the server sends are the ones that it lists.
import { McpError, type ResourceContents } from '../index.js';
import { bytesOf, sha256Of } from '../support/bytes.js';
import { attempt, canonicalJson, isObject } from '../support/objects.js';

export interface SkillFrontmatter {
  name: string;
  description: string;
  [field: string]: unknown;
}

export interface SkillResource {
  uri: string;
  /** `sha256:` and 64 hexadecimal digits. */
  digest: string;
  /** In bytes. */
  size: number;
}

/** What a server says of a skill. It is plain data, so it can be stored once a user has approved it. */
export interface Skill {
  /** That of its `SKILL.md`. */
  uri: string;
  frontmatter: SkillFrontmatter;
  /** Every file, `SKILL.md` included, or `dynamic` where the server makes them on demand and gives no digests. */
  resources: SkillResource[] | 'dynamic';
  _meta?: Record<string, unknown>;
}

export interface SkillFile {
  uri: string;
  mimeType?: string;
  bytes: Uint8Array;
  /** Present if the bytes are UTF-8. */
  text?: string;
}

export const MANIFEST = 'SKILL.md';

/** The skill's folder, with its closing slash. */
export function folderOf(skillUri: string): string {
  return skillUri.slice(0, -MANIFEST.length);
}

/** The decoded path of a URI inside `folder`, or `undefined` for one that leads elsewhere. */
export function pathWithin(folder: string, uri: string): string | undefined {
  if (!uri.startsWith(folder) || /[?#]/.test(uri)) return undefined;
  return normalized(decoded(uri.slice(folder.length)));
}

/** What a reference may mean: a URI, a file's own name, or a Markdown link with escapes and a fragment. */
export function pathsMeantBy(folder: string, reference: string): string[] {
  const link = reference.replace(/#.*/s, '');
  const isUri = /^[a-z][a-z\d+.-]*:\//i.test(reference);
  const paths = isUri ? [pathWithin(folder, link)] : [normalized(reference), normalized(decoded(link))];
  return paths.filter((path) => path !== undefined);
}

export function uriOf(folder: string, path: string): string {
  return folder + path.split('/').map(encodeURIComponent).join('/');
}

/** Hosts write files under these paths, so none may climb out of the folder, on any platform. */
function normalized(path: string): string | undefined {
  if (/^\/|^[a-z]:|[\\\0]/i.test(path)) return undefined;
  const segments: string[] = [];
  for (const segment of path.split('/')) {
    if (segment === '..') {
      if (segments.pop() === undefined) return undefined;
    } else if (segment !== '.' && segment !== '') segments.push(segment);
  }
  return segments.join('/') || undefined;
}

function decoded(text: string): string {
  return attempt(() => decodeURIComponent(text)) ?? text;
}

const DIGEST = /^sha256:[\da-f]{64}$/i;

/** Why files cannot be verified against an entry, if they cannot. */
export function faultOf(entry: unknown): string | undefined {
  if (!isObject(entry)) return 'it is no object';
  const { uri, frontmatter, resources } = entry;
  if (typeof uri !== 'string' || !uri.endsWith(`/${MANIFEST}`)) return `its URI does not end in /${MANIFEST}`;
  if (!isObject(frontmatter) || typeof frontmatter.name !== 'string' || typeof frontmatter.description !== 'string')
    return 'its frontmatter lacks a name or a description';
  const { name } = frontmatter;
  if (/^\.{0,2}$|[/\\]/.test(name) || decoded(uri.split('/').at(-2) as string) !== name)
    return 'its name is not that of its folder';
  return resources === 'dynamic' ? undefined : faultOfFiles(folderOf(uri), resources);
}

function faultOfFiles(folder: string, resources: unknown): string | undefined {
  if (!Array.isArray(resources)) return 'it lists no files';
  const paths = new Set<string>();
  for (const file of resources as unknown[]) {
    if (!isObject(file) || typeof file.uri !== 'string') return 'one of its files has no URI';
    const { uri, digest, size } = file;
    const path = pathWithin(folder, uri);
    if (path === undefined) return `${uri} is outside its folder`;
    if (paths.has(path)) return `${uri} is listed twice`;
    if (typeof digest !== 'string' || !DIGEST.test(digest)) return `${uri} has no SHA-256 digest`;
    if (!Number.isSafeInteger(size) || (size as number) < 0) return `${uri} has no size`;
    paths.add(path);
  }
  return paths.has(MANIFEST) ? undefined : `${MANIFEST} is not among its files`;
}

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
  // Decoded from the bytes, so that it holds nothing that the digest does not cover.
  const text = attempt(() => new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes));
  return { uri, mimeType: content.mimeType, bytes, text };
}

/** The Markdown of a `SKILL.md`, if its frontmatter is the entry's in every field. */
export async function verifiedBody({ uri, frontmatter }: Skill, text = ''): Promise<string> {
  const match = FRONTMATTER.exec(text);
  if (!match) throw refusal(uri, 'frontmatter', 'it does not start with frontmatter');
  const { parse } = await import('yaml');
  const parsed = attempt(() => canonicalJson(parse(match[1] as string, { logLevel: 'error' })));
  if (parsed !== canonicalJson(frontmatter))
    throw refusal(uri, 'frontmatter', "its frontmatter is not valid YAML, or differs from that in the skill's entry");
  return text.slice(match[0].length);
}

function bytesIn({ text, blob }: ResourceContents): Uint8Array<ArrayBuffer> | undefined {
  return text === undefined ? attempt(() => bytesOf(atob(blob))) : new TextEncoder().encode(text);
}

async function digestOf(bytes: Uint8Array<ArrayBuffer>): Promise<string> {
  if (!globalThis.crypto?.subtle)
    throw new McpError('unsupported', 'verifying a skill needs Web Crypto', {
      advice: 'Serve the page over HTTPS or from localhost',
    });
  return `sha256:${await sha256Of(bytes)}`;
}
