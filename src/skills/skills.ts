import { concatMap, defer, map, type Observable } from 'rxjs';
import { McpError, type ListOptions, type McpAsyncClient, type RequestOptions } from '../index.js';
import { AsyncContext } from '../platform/async-context.js';
import { inSubscriberContext, subscribedIn } from '../platform/streams.js';
import { configError } from '../protocol/errors.js';
import { onceOffered } from '../session/extension.js';
import { ownOptions, REQUEST_RULES } from '../session/settings.js';
import { isObject } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';
import { faultOf } from './entry.js';
import { folderOf, MANIFEST, pathsMeantBy, pathWithin, uriOf } from './paths.js';
import type { ListSkillsResult, LoadedSkill, Skill, SkillFile, SkillResource } from './types.js';
import { verifiedBody, verifiedFile } from './verify.js';

/** The server's skills, from every page. No file is fetched. */
export function listSkills(client: McpAsyncClient, options: ListOptions = {}): Observable<ListSkillsResult> {
  type Page = { skills: unknown[]; nextCursor?: string };
  return onceOffered(client, 'skills', options, (own) => client.requestList<Page>('skills/list', 'skills', own)).pipe(
    map(({ skills, nextCursor }) => ({ ...sortOut(skills), ...(nextCursor !== undefined && { nextCursor }) })),
  );
}

/** The entry of one skill, listed or not, by the URI of its `SKILL.md`. No file is fetched. */
export function getSkill(client: McpAsyncClient, uri: string, options: RequestOptions = {}): Observable<Skill> {
  return defer(() => {
    if (typeof uri !== 'string') throw configError(`uri must be a string such as 'skill://name/${MANIFEST}'`);
    return onceOffered(client, 'skills', options, (own) =>
      client.request<{ skill: Skill } | null>('skills/get', { uri }, own),
    );
  }).pipe(
    map((result) => {
      const skill = result?.skill as Skill;
      const fault = faultOf(skill) ?? (skill.uri === uri ? undefined : `it is that of ${skill.uri}`);
      if (fault) throw new McpError('protocol', `the server's entry for ${uri} is unusable: ${fault}`);
      return skill;
    }),
  );
}

/** Fetches a skill's `SKILL.md`, and emits it only if its size, digest and frontmatter are those of the entry. */
export function loadSkill(
  client: McpAsyncClient,
  skill: Skill | string,
  options: RequestOptions = {},
): Observable<LoadedSkill> {
  return defer(() => {
    const own = ownOptions(options, REQUEST_RULES);
    if (typeof skill === 'string')
      return getSkill(client, skill, own).pipe(concatMap((entry) => load(client, entry, own)));
    const fault = faultOf(skill);
    if (fault) throw configError(`skill must be a URI or an entry from listSkills, but ${fault}`);
    return load(client, snapshot(skill), own);
  });
}

function load(client: McpAsyncClient, skill: Skill, loadOptions: RequestOptions): Observable<LoadedSkill> {
  const { uri, frontmatter, resources } = skill;
  const readAsLoader = readerFor(client, loadOptions);
  const folder = folderOf(uri);
  const verified = resources !== 'dynamic';
  const listed = new Map<string, SkillResource>(
    verified ? resources.map((file) => [pathWithin(folder, file.uri) as string, { ...file }]) : [],
  );

  const readFile = (reference: string, options: RequestOptions = {}): Observable<SkillFile> =>
    defer(() => {
      const paths = typeof reference === 'string' ? pathsMeantBy(folder, reference) : [];
      const path = verified ? paths.find((each) => listed.has(each)) : paths.at(-1);
      if (path === undefined) throw configError(`${String(reference)} is no file of the skill ${uri}`);
      const expected = listed.get(path);
      const fileUri = expected?.uri ?? uriOf(folder, path);
      return readAsLoader(fileUri, ownOptions(options, REQUEST_RULES)).pipe(
        concatMap(({ contents }) => verifiedFile(fileUri, contents, expected)),
      );
    });

  const files = [...listed.keys()].filter((path) => path !== MANIFEST);
  return readFile(MANIFEST, loadOptions).pipe(
    concatMap(({ text }) => verifiedBody(skill, text)),
    map((body) => ({ uri, frontmatter, body, files, verified, readFile })),
  );
}

/** Reads in the name of the caller who is loading a skill now, unless a read has the `context` of another. */
function readerFor(client: McpAsyncClient, { headers, meta, context }: RequestOptions) {
  const loader = new AsyncContext();
  return (uri: string, options: RequestOptions) => {
    // A cached copy may be older than the entry.
    const read = (own: RequestOptions) => client.readResource({ uri }, { ...own, fresh: true });
    if ((options.context ?? context) !== context) return read(options);
    const inherited = { meta, ...options, context, headers: { ...headers, ...options.headers } };
    return inSubscriberContext(subscribedIn(loader, read(inherited)));
  };
}

function sortOut(entries: unknown[]): ListSkillsResult {
  const skills = new Map<string, Skill>();
  const invalid: ListSkillsResult['invalid'] = [];
  for (const entry of entries) {
    const uri = isObject(entry) && typeof entry.uri === 'string' ? entry.uri : undefined;
    const reason = faultOf(entry) ?? (skills.has(uri as string) ? 'it is listed twice' : undefined);
    if (reason) invalid.push({ uri, reason });
    else skills.set(uri as string, entry as Skill);
  }
  return { skills: [...skills.values()], invalid };
}
