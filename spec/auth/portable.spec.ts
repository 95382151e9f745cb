import { createRequire } from 'node:module';
import { bearer, clientCredentials, fileStore, jwtBearer, memoryStore, oauth } from 'rx-mcp/auth';
import { fromPortable } from '../../src/auth/from-portable.js';
import { toPortable } from '../../src/auth/portable.js';
import { call, connect, login, tempFile, world } from './world.js';

const cross = (provider) => fromPortable(structuredClone(toPortable(provider)));

test('plain-data providers work after crossing, from either copy of the package', async () => {
  const { idp, url } = await world();
  const file = tempFile();
  await call(connect(url, login({ store: fileStore(file) })));
  const commonJs = createRequire(import.meta.url)('../../dist/cjs/auth.js');
  for (const provider of [
    bearer([...idp.accessTokens.keys()][0]),
    commonJs.oauth({ store: commonJs.fileStore(file) }),
    clientCredentials({ clientId: 'robot', clientSecret: 'a-secret', store: memoryStore() }),
    jwtBearer({ assertion: 'a.b.c' }),
  ]) {
    expect(await call(connect(url, cross(provider)))).toBe('echo');
  }
  expect(idp.logins()).toHaveLength(1);
});

test.each([
  [bearer(() => 'x'), '"token" is a function'],
  [oauth({ openUrl() {} }), '"openUrl" is a function'],
  [oauth({ store: new Map() }), '"store"'],
  [{ wrapFetch: (next) => next }, 'custom provider'],
])('what cannot cross is named (%#)', (provider, name) => {
  expect(() => toPortable(provider)).toThrow(
    expect.objectContaining({ kind: 'config', message: expect.stringContaining(name) }),
  );
});
