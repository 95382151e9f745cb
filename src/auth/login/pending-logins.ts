import { Entry } from '../store/entry.js';
import { PendingLogins as Stored, type PendingLogin } from '../store/records.js';
import type { AuthStore } from '../store/store.js';

/** For one user. The oldest give way. */
const MOST = 100;

/** Logins whose redirect goes to the application, which may by then be another page or process. */
export class PendingLogins {
  private readonly entry: Entry<{ logins: PendingLogin[] }>;

  constructor(store: AuthStore, holder: string) {
    this.entry = new Entry(store, `logins ${holder}`, Stored);
  }

  async add(login: PendingLogin): Promise<void> {
    await this.change((logins) => [...logins, login].slice(-MOST));
  }

  async take(state: string): Promise<PendingLogin | undefined> {
    const before = await this.change((logins) => logins.filter((login) => login.state !== state));
    return before.find((login) => login.state === state);
  }

  /** Drops the expired logins on the way, and returns those that were left before the change. */
  private change(change: (logins: PendingLogin[]) => PendingLogin[]): Promise<PendingLogin[]> {
    const { entry } = this;
    return entry.exclusively(async () => {
      const before = (await entry.read())?.logins.filter(({ expiresAt }) => expiresAt > Date.now()) ?? [];
      const logins = change(before);
      await (logins.length > 0 ? entry.write({ logins }) : entry.remove());
      return before;
    });
  }
}
