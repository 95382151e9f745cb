import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash } from 'node:crypto';
import { memorySkillFiles, SkillsExtension } from '@modelcontextprotocol/server/ext/skills';
import fc from 'fast-check';
import { firstValueFrom } from 'rxjs';
import { getSkill, listSkills, loadSkill } from 'rx-mcp/skills';
import { connect, reply, serveExtensions } from '../support/extension-server.js';
import { connect as connectTo } from '../support/harness.js';

const URI = 'skill://pdf/SKILL.md';
const FRONTMATTER = { name: 'pdf', description: 'Fill in forms', metadata: { version: '2' } };
const MANIFEST = '---\nname: pdf\ndescription: Fill in forms\nmetadata:\n  version: "2"\n---\n# Größe\n';
const LOGO = Uint8Array.of(0xff, 0, 0x80);
const FILES = {
  'pdf/SKILL.md': MANIFEST,
  'pdf/references/tax forms.md': 'Box 7',
  'pdf/logo.png': LOGO,
  'windows/SKILL.md': '\uFEFF---\r\nname: windows\r\ndescription: >\r\n  Two\r\n  lines\r\n---\r\nBody\r\n',
};

async function start() {
  const server = await serveExtensions([await SkillsExtension.load(memorySkillFiles(FILES), { pageSize: 1 })]);
  const answer = (method, result) => {
    server.intercept = (body, response) => body.method === method && reply(response, body, { result });
  };
  return { server, answer, client: connect(server) };
}

function entryFor(text, uri = URI) {
  const digest = `sha256:${createHash('sha256').update(text).digest('hex')}`;
  return { uri, frontmatter: FRONTMATTER, resources: [{ uri, digest, size: Buffer.byteLength(text) }] };
}

test('files are fetched only when they are asked for', async () => {
  const { server, client } = await start();
  const read = () => server.received('resources/read').map(({ params }) => params.uri);
  const { skills, invalid } = await firstValueFrom(listSkills(client));
  expect([skills.map(({ frontmatter }) => frontmatter.name), invalid]).toEqual([['pdf', 'windows'], []]);
  expect(await firstValueFrom(getSkill(client, URI))).toEqual(skills[0]);
  expect(read()).toEqual([]);

  const skill = await firstValueFrom(loadSkill(client, skills[0]));
  expect(skill).toMatchObject({ frontmatter: FRONTMATTER, body: '# Größe\n', verified: true });
  expect(skill.files).toEqual(['logo.png', 'references/tax forms.md']);
  expect(read()).toEqual([URI]);

  const logo = await firstValueFrom(skill.readFile('logo.png'));
  expect([[...logo.bytes], logo.text]).toEqual([[...LOGO], undefined]);
});

test('a list can be read page by page', async () => {
  const { client } = await start();
  const first = await firstValueFrom(listSkills(client, { cursor: null }));
  const second = await firstValueFrom(listSkills(client, { cursor: first.nextCursor }));
  expect([first.skills[0].uri, second.skills[0].uri, second.nextCursor]).toEqual([
    URI,
    'skill://windows/SKILL.md',
    undefined,
  ]);
});

test('a skill with a byte order mark and CRLF loads by its URI', async () => {
  const { client } = await start();
  expect((await firstValueFrom(loadSkill(client, 'skill://windows/SKILL.md'))).body).toBe('Body\r\n');
});

test('a file is found by path, link or URI, and no other is requested', async () => {
  const { server, client } = await start();
  const skill = await firstValueFrom(loadSkill(client, URI));
  const spellings = [
    'references/tax forms.md',
    './references/tax%20forms.md#top',
    'skill://pdf/references/tax%20forms.md',
  ];
  for (const path of spellings) expect((await firstValueFrom(skill.readFile(path))).text).toBe('Box 7');
  for (const path of ['missing.md', '../windows/SKILL.md', 'skill://windows/SKILL.md', undefined])
    await expect(firstValueFrom(skill.readFile(path))).rejects.toMatchObject({ kind: 'config' });
  expect(server.received('resources/read')).toHaveLength(4);
});

test.each([
  ['size', `${MANIFEST}more`, MANIFEST],
  ['digest', MANIFEST.replace('#', '!'), MANIFEST],
  ['frontmatter', MANIFEST.replace('Fill in', 'Shred')],
  ['frontmatter', MANIFEST.replace('"2"', '2')],
  ['frontmatter', MANIFEST.replace('name:', 'allowed-tools: Bash\nname:')],
  ['frontmatter', MANIFEST.replace('name:', 'name: other\nname:')],
  ['frontmatter', MANIFEST.replace(/metadata.*\n.*\n/, '')],
  ['frontmatter', '# None'],
])('a SKILL.md with the wrong %s is not handed over: %j', async (reason, served, listed = served) => {
  const { answer, client } = await start();
  answer('resources/read', { contents: [{ uri: URI, text: served }] });
  await expect(firstValueFrom(loadSkill(client, entryFor(listed)))).rejects.toMatchObject({
    kind: 'protocol',
    data: { uri: URI, reason },
  });
});

test('a supporting file that has changed is not handed over', async () => {
  const { answer, client } = await start();
  const skill = await firstValueFrom(loadSkill(client, URI));
  answer('resources/read', { contents: [{ uri: 'skill://pdf/logo.png', blob: 'AAAA' }] });
  await expect(firstValueFrom(skill.readFile('logo.png'))).rejects.toMatchObject({ data: { reason: 'digest' } });
});

test('entries that cannot be verified are set aside, and the rest are listed', async () => {
  const { answer, client } = await start();
  const good = entryFor(MANIFEST);
  const [file] = good.resources;
  const withFile = (changes) => ({ ...good, resources: [file, { ...file, uri: 'skill://pdf/a', ...changes }] });
  const bad = [
    [null, 'no object'],
    [{ ...good, frontmatter: {} }, 'lacks a name'],
    [entryFor(MANIFEST, 'skill://other/SKILL.md'), 'not that of its folder'],
    [{ ...good, resources: [] }, 'not among its files'],
    [withFile({ digest: 'md5:1' }), 'no SHA-256'],
    [withFile({ size: -1 }), 'no size'],
    [withFile({ uri: 'skill://pdf/%2e%2e/a' }), 'outside its folder'],
    [withFile({ uri: 'skill://pdf/./SKILL.md' }), 'listed twice'],
    [entryFor('other'), 'listed twice'],
  ];
  answer('skills/list', { skills: [good, ...bad.map(([entry]) => entry)] });
  const { skills, invalid } = await firstValueFrom(listSkills(client));
  expect(skills).toEqual([good]);
  expect(invalid.map(({ reason }) => reason)).toEqual(bad.map(([, reason]) => expect.stringContaining(reason)));
});

test('a dynamic skill says that it is unverified, and no path leads out of it', async () => {
  const { server, answer, client } = await start();
  const skill = await firstValueFrom(loadSkill(client, { uri: URI, frontmatter: FRONTMATTER, resources: 'dynamic' }));
  expect(skill).toMatchObject({ verified: false, files: [] });
  expect((await firstValueFrom(skill.readFile('references/tax forms.md'))).text).toBe('Box 7');
  answer('resources/read', { contents: [{ uri: URI, text: '' }] });
  const pieces = fc.array(fc.constantFrom('..', '%2e%2e', '.', 'a', '/', '/', '%2f', '\\', 'skill://pdf/'));
  for (const path of fc.sample(pieces, { seed: 1, numRuns: 100 }))
    await firstValueFrom(skill.readFile(path.join(''))).catch((error) => expect(error.kind).toBe('config'));
  for (const { params } of server.received('resources/read'))
    expect(decodeURIComponent(params.uri)).toMatch(/^skill:\/\/pdf(\/(?!\.\.(\/|$))[^/\\]+)+$/);
});

test('the entry of another skill is refused', async () => {
  const { answer, client } = await start();
  answer('skills/get', { skill: entryFor(MANIFEST) });
  await expect(firstValueFrom(getSkill(client, 'skill://a/pdf/SKILL.md'))).rejects.toMatchObject({ kind: 'protocol' });
});

test('a list that is cut off is asked for again', async () => {
  const { server, client } = await start();
  server.intercept = ({ method }, response) =>
    method === 'skills/list' && server.received(method).length === 1 && response.destroy();
  expect((await firstValueFrom(listSkills(client))).skills).toHaveLength(2);
});

test('a server without skills says so', async () => {
  const client = connect(await serveExtensions([]));
  await expect(firstValueFrom(listSkills(client))).rejects.toMatchObject({ kind: 'unsupported' });
});

test("a skill's files are read as the caller who loaded it, unless a read names another", async () => {
  const { server } = await start();
  const [user, readers] = [new AsyncLocalStorage(), []];
  const headers = ({ context }) => ({ 'x-user': context ?? user.getStore() ?? 'nobody' });
  const spy = (url, init) => {
    if (init.body?.includes('logo.png'))
      readers.push(['x-user', 'x-team'].map((name) => new Headers(init.headers).get(name)));
    return fetch(url, init);
  };
  const client = connectTo({ url: server.url, headers, fetch: spy });
  const ofAnn = await firstValueFrom(loadSkill(client, URI, { context: 'ann', headers: { 'x-team': 'red' } }));
  const ofBob = await user.run('bob', () => firstValueFrom(loadSkill(client, URI)));
  await firstValueFrom(ofAnn.readFile('logo.png', { headers: { 'x-request-id': '1' } }));
  await firstValueFrom(ofBob.readFile('logo.png'));
  await firstValueFrom(ofAnn.readFile('logo.png', { context: 'cy' }));
  expect(readers).toEqual([
    ['ann', 'red'],
    ['bob', null],
    ['cy', null],
  ]);
});
