import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

it('has the methods of the async client, with the same arguments and results', () => {
  const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module node16 --target esnext'.split(' ');
  const args = [pathOf('../../node_modules/typescript/bin/tsc'), ...flags, pathOf('fixtures/parity.mts')];
  const { stdout, status } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});
