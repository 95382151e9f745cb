import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** A scratch folder for each test. */
export function useFolder() {
  let root;
  beforeEach(() => {
    root = mkdtempSync(join(tmpdir(), 'rx-mcp-config-'));
  });
  afterEach(() => rmSync(root, { recursive: true, force: true }));
  const path = (name = '') => join(root, name);
  return {
    path,
    read: (name) => readFileSync(path(name), 'utf8'),
    write(name, content) {
      mkdirSync(dirname(path(name)), { recursive: true });
      writeFileSync(path(name), content);
      return path(name);
    },
  };
}

export const SAMPLES = ['claude.json', 'servers.yaml', 'codex.toml'];
export const sample = (name) => readFileSync(new URL(`./fixtures/${name}`, import.meta.url), 'utf8');
export const env = { API_KEY: 'sk-very-secret' };

/** What each of the samples holds. */
export const SERVERS = {
  files: {
    command: 'npx',
    args: ['-y', 'files-server', '/home/zoë/Documents', '1.10'],
    env: { API_KEY: 'sk-very-secret', PORT: '8080', DEBUG: 'true' },
  },
  search: {
    type: 'http',
    url: 'https://search.example/mcp',
    headers: { Authorization: 'Bearer sk-very-secret' },
    disabled: true,
  },
};
