import fc from 'fast-check';
import { loadConfig, saveConfig } from 'rx-mcp/hub';
import { useFolder } from './folder.js';

const folder = useFolder();

// A comment that starts with `own` is on the line of a value, and may go with that value.
const TEXTS = {
  'a.toml': `# c1
model = "m" # c2

[mcp_servers.a] # c3
# c4
command = "a" # own1
args = [
  # c5
  "x", # own2
  # c6 "old",
  "y",
]
# c7
[mcp_servers.a.env]
# c8
A = "1"

# c9
[mcp_servers."b b"]
command = 'b'
env.A = """
1"""
[[skills]]
path = "#no" # c10`,
  'dotted.toml':
    '# c1\nmcp_servers.a.command = "a" # own1\n# c2\nmcp_servers."b b" = { command = "b" } # own2\n[other]\n',
  'a.json': `// c1
{
  "model": "m", // c2
  "mcpServers": {
    // c3
    "a": {
      // c4
      "command": "a", // own1
      "args": [
        // c5
        "x", // own2
        /* c6 */
        "y"
      ],
      // c7
      "env": { "A": "1" }
    },
    // c8
    "b b": { "command": "b" }
  }
}`,
  'a.yaml': `# c1
model: m # c2
mcpServers:
  # c3
  a:
    # c4
    command: a # own1
    args:
      # c5
      - x # own2
      # c6
      - y
    # c7
    env: { A: "1" }
  # c8
  b b:
    command: b
`,
};

const CHANGES = [
  (entry) => (entry.disabled = !entry.disabled || undefined),
  (entry) => (entry.command += '2'),
  (entry) => (entry.args = [...(entry.args ?? []), 'z']),
  (entry) => (entry.args = entry.args?.slice(0, 1)),
  (entry) => (entry.args = entry.args?.toReversed()),
  (entry) => (entry.args = []),
  (entry) => (entry.env = { ...entry.env, 'B.c': '2' }),
  (entry) => delete entry.env,
  (entry, servers) => (servers.added = { ...entry }),
];

it.each(Object.entries(TEXTS))('keeps the comments of %s through any run of changes', async (name, text) => {
  const change = fc.tuple(fc.constantFrom('a', 'b b'), fc.constantFrom(...CHANGES));
  const property = fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 4 }), async (changes) => {
    const config = await loadConfig(folder.write(name, text));
    for (const [server, apply] of changes) {
      apply(config.mcpServers[server], config.mcpServers);
      await saveConfig(folder.path(name), config);
    }
    expect((await loadConfig(folder.path(name))).mcpServers).toEqual(config.mcpServers);
    expect(
      folder
        .read(name)
        .match(/\bc\d+/g)
        .sort(),
    ).toEqual(text.match(/\bc\d+/g).sort());
  });
  await fc.assert(property, { seed: 5, numRuns: 40 });
});

it.each(Object.entries(TEXTS))('keeps the comments of %s when a server is renamed', async (name, text) => {
  const config = await loadConfig(folder.write(name, text));
  const { a, ...others } = config.mcpServers;
  config.mcpServers = { renamed: a, ...others };
  await saveConfig(folder.path(name), config);
  expect((await loadConfig(folder.path(name))).mcpServers).toEqual(config.mcpServers);
  expect(folder.read(name).match(/\b(c|own)\d+/g)).toEqual(text.match(/\b(c|own)\d+/g));
});

it('changes one line of a TOML table for one value', async () => {
  const config = await loadConfig(folder.write('a.toml', TEXTS['a.toml']));
  Object.assign(config.mcpServers.a, { command: 'c', disabled: true });
  await saveConfig(folder.path('a.toml'), config);
  expect(folder.read('a.toml')).toBe(
    `${TEXTS['a.toml'].replace('"a" # own1', '"c" # own1').replace(']\n# c7', ']\nenabled = false\n# c7')}\n`,
  );
});
