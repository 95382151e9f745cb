import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { noop } from './objects.js';

/** Writes a file so that it is never seen half written. Only its owner can read it, unless it is to be `like` another. */
export async function replaceFile(file: string, content: string | Uint8Array, like?: Stats): Promise<void> {
  const draft = join(dirname(file), `.${randomUUID()}.tmp`);
  const handle = await open(draft, 'wx', 0o600);
  try {
    try {
      await handle.writeFile(content);
      if (like) {
        // Only root may give a file away.
        await handle.chown(like.uid, like.gid).catch(noop);
        await handle.chmod(like.mode);
      }
      await handle.sync();
    } finally {
      await handle.close();
    }
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}
