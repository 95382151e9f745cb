import { spawn } from 'node:child_process';
import { McpError } from '../../protocol/errors.js';
import { messageOf } from '../../support/objects.js';
import { memoryStore } from '../store/memory-store.js';
import type { AuthStore } from '../store/store.js';

export const canListen: boolean = true;

/** Without a port, any free one is taken. */
export function defaultRedirectUri(): string {
  return 'http://127.0.0.1/callback';
}

export function defaultStore(): AuthStore {
  return memoryStore();
}

/** The URL is one argument of a program: no shell sees it. Some openers stay until the browser is closed. */
export function openBrowser(url: string): Promise<void> {
  const [command, ...args] = opener();
  return new Promise((resolve, reject) => {
    const fail = (reason: string) => {
      const advice = 'Set the BROWSER variable, or give oauth() an "openUrl" function that shows the URL to the user.';
      reject(new McpError('auth', `The login page could not be opened with ${command} (${reason}). ${advice}`));
    };
    spawn(command, [...args, url], { stdio: 'ignore', detached: true })
      .on('error', (error) => fail(messageOf(error)))
      .on('exit', (code) => (code ? fail(`exit code ${code}`) : resolve()))
      .unref();
  });
}

function opener(): [string, ...string[]] {
  if (process.env.BROWSER) return [process.env.BROWSER];
  if (process.platform === 'win32') return ['rundll32.exe', 'url.dll,FileProtocolHandler'];
  return [process.platform === 'darwin' ? 'open' : 'xdg-open'];
}
