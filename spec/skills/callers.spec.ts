// Skills keep the guarantees of the client that they build on.
import { getSkill, listSkills, loadSkill } from 'rx-mcp/skills';
import { service } from '../guarantees/service.js';
import { connect, failure, fake, get, STATELESS } from '../support/harness.js';

const capabilities = { extensions: { 'io.modelcontextprotocol/skills': {} } };
const METHODS = {
  'server/discover': () => ({ supportedVersions: [STATELESS], capabilities }),
  'skills/list': () => ({ skills: [] }),
};

test('a list has the headers that it had at subscription', async () => {
  const server = await service(STATELESS, METHODS);
  const client = connect({ url: server.url });
  const options = { headers: { authorization: '' } };
  const lists = ['ann', 'ben'].map((user) => {
    options.headers.authorization = `Bearer token-of-${user}`;
    return get(listSkills(client, options));
  });
  await Promise.all(lists);
  expect(new Set(server.seen('skills/list').map(({ user }) => user))).toEqual(new Set(['ann', 'ben']));
});

test.each([
  [/the options must be/, (client) => listSkills(client, null)],
  [/retry must be/, (client) => getSkill(client, 'skill://a/SKILL.md', { retry: 3 })],
  [/the options must be/, (client) => loadSkill(client, 'skill://a/SKILL.md', 5000)],
])('an option of the wrong type is refused with %s', async (message, use) => {
  const error = await failure(use(connect(fake({ methods: METHODS }))));
  expect(error).toMatchObject({ kind: 'config', message: expect.stringMatching(message) });
});
