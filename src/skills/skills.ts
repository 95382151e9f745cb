import { concatMap, defer, map, type Observable } from 'rxjs';
import { McpError, type ListOptions, type McpAsyncClient, type RequestOptions } from '../index.js';
import { AsyncContext } from '../platform/async-context.js';
import { inSubscriberContext, subscribedIn } from '../platform/streams.js';
import { configError } from '../protocol/errors.js';
import { onceOffered } from '../session/extension.js';
import { ownOptions, REQUEST_RULES } from '../session/settings.js';
import { isObject, snapshot } from '../support/objects.js';
import {
  faultOf,
  folderOf,
  MANIFEST,
  pathsMeantBy,
  pathWithin,
  uriOf,
  verifiedBody,
  verifiedFile,
  type Skill,
  type SkillFile,
  type SkillFrontmatter,
} from './verify.js';

export interface ListSkillsResult {
  skills: Skill[];
  /** The entries that were left out, because they could never be verified. */
  invalid: { uri?: string; reason: string }[];
  /** Only when one page was asked for. */
  nextCursor?: string;
}

export interface LoadedSkill {
  uri: string;
  frontmatter: SkillFrontmatter;
  /** The Markdown after the frontmatter. */
  body: string;
  /** The paths of the supporting files. None has been fetched. */
  files: string[];
  /** False for a dynamic skill, of which only the frontmatter can be checked. */
  verified: boolean;
  /** Fetches and verifies a file, given by its path in the skill's folder or by its URI, as the caller who loaded the skill. */
  readFile(path: string, options?: RequestOptions): Observable<SkillFile>;
}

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
  const { headers, meta, context } = loadOptions;
  const loader = new AsyncContext();
  const folder = folderOf(uri);
  const verified = resources !== 'dynamic';
  const listed = new Map(
    verified ? resources.map((file) => [pathWithin(folder, file.uri) as string, { ...file }]) : [],
  );

  /** Reads in the name of the caller who loaded the skill, unless the read has the `context` of another. */
  function read(uri: string, options: RequestOptions) {
    // A cached copy may be older than the entry.
    const own = { ...options, fresh: true };
    if ((own.context ?? context) !== context) return client.readResource({ uri }, own);
    const inherited = { meta, ...own, context, headers: { ...headers, ...own.headers } };
    return inSubscriberContext(subscribedIn(loader, client.readResource({ uri }, inherited)));
  }

  const readFile = (reference: string, options: RequestOptions = {}): Observable<SkillFile> =>
    defer(() => {
      const paths = typeof reference === 'string' ? pathsMeantBy(folder, reference) : [];
      const path = verified ? paths.find((each) => listed.has(each)) : paths.at(-1);
      if (path === undefined) throw configError(`${String(reference)} is no file of the skill ${uri}`);
      const expected = listed.get(path);
      const fileUri = expected?.uri ?? uriOf(folder, path);
      return read(fileUri, ownOptions(options, REQUEST_RULES)).pipe(
        concatMap(({ contents }) => verifiedFile(fileUri, contents, expected)),
      );
    });

  const files = [...listed.keys()].filter((path) => path !== MANIFEST);
  return readFile(MANIFEST, loadOptions).pipe(
    concatMap(({ text }) => verifiedBody(skill, text)),
    map((body) => ({ uri, frontmatter, body, files, verified, readFile })),
  );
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
