import { attempt } from '../support/objects.js';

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

export function decoded(text: string): string {
  return attempt(() => decodeURIComponent(text)) ?? text;
}
