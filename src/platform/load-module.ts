import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { fieldsOf } from '../support/objects.js';

const SPARE_DESCRIPTORS = 16;

/**
 * Loads a module on first use. Node remembers a failed `import()` for the life of the process, so none is tried while
 * file descriptors are short: that use fails with EMFILE, and the next may succeed.
 */
export function lazily<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loaded: Module | undefined;
  return async () => {
    if (loaded) return loaded;
    requireDescriptors();
    loaded = await load();
    return loaded;
  };
}

function requireDescriptors(): void {
  const opened: number[] = [];
  try {
    while (opened.length < SPARE_DESCRIPTORS) opened.push(openSync(devNull, 'r'));
  } catch (error) {
    const { code } = fieldsOf(error);
    if (code === 'EMFILE' || code === 'ENFILE') throw new Error(`this process is out of file descriptors (${code})`);
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}
