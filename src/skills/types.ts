import type { Observable } from 'rxjs';
import type { RequestOptions } from '../index.js';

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

export interface ListSkillsResult {
  skills: Skill[];
  /** The entries that were left out, because they could never be verified. */
  invalid: { uri?: string; reason: string }[];
  /** Only when one page was asked for. */
  nextCursor?: string;
}

export interface SkillFile {
  uri: string;
  mimeType?: string;
  bytes: Uint8Array;
  /** Present if the bytes are UTF-8. */
  text?: string;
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
