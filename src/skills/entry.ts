import { isObject } from '../support/objects.js';
import { decoded, folderOf, MANIFEST, pathWithin } from './paths.js';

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
