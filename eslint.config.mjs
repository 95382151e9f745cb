import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';
import noImportCycle from './.ci/no-import-cycle.mjs';

const BELOW_CLIENT = ['support', 'platform', 'protocol', 'transport', 'session'];
const CORE = [...BELOW_CLIENT, 'client'];

/** What each folder of src may import. Imports point down only; `index.js` is the public API. */
const LAYERS = {
  ...Object.fromEntries(CORE.map((layer, height) => [layer, CORE.slice(0, height)])),
  auth: ['support', 'platform', 'protocol', 'transport'],
  providers: ['support', 'platform', 'protocol'],
  otel: CORE,
  testing: CORE,
  config: CORE,
  hub: [...CORE, 'config'],
  sync: [...CORE, 'auth', 'config', 'hub'],
  builder: [...CORE, 'sync'],
  frameworks: [...CORE, 'hub', 'providers'],
  search: [...CORE, 'hub', 'providers', 'frameworks'],
  apps: [...CORE, 'hub', 'frameworks', 'search'],
  skills: [...BELOW_CLIENT, 'index.js'],
  events: [...BELOW_CLIENT, 'index.js'],
  sdk: ['support', 'platform', 'protocol', 'transport', 'auth'],
  server: [...CORE, 'hub', 'search', 'sdk'],
  cli: [
    'support',
    'platform',
    'protocol',
    'providers',
    'auth',
    'config',
    'hub',
    'search',
    'server',
    'testing',
    'index.js',
  ],
};

/** Each folder of src/session may import only those before it. */
const SESSION = ['rpc', 'eras', 'negotiation', 'connection'];

const refusing = (folders, message) => ({ regex: `^(\\.\\./)+(${folders.join('|')})(/|$)`, message });
const restrict = (files, patterns) => ({ files: [files], rules: { 'no-restricted-imports': ['error', { patterns }] } });

function beyondLayer(layer, allowed = LAYERS[layer]) {
  const refused = [...Object.keys(LAYERS), 'index.js'].filter((other) => other !== layer && !allowed.includes(other));
  return refusing(refused, `${layer} may import only: ${allowed.join(', ') || 'itself'}.`);
}

const importRules = [
  ...Object.keys(LAYERS).map((layer) => restrict(`src/${layer}/**`, [beyondLayer(layer)])),
  // The entry `rx-mcp/hub` also offers the blocking hub, which is built on the rest of the folder.
  restrict('src/hub/index.ts', [beyondLayer('hub', [...LAYERS.hub, 'sync'])]),
  ...SESSION.map((folder, height) => {
    const above = refusing(
      [...SESSION.slice(height + 1), 'partition.js', 'partitions.js', 'send.js', 'session.js'],
      `That lies above session/${folder}.`,
    );
    return restrict(`src/session/${folder}/**`, [beyondLayer('session'), above]);
  }),
];

const COMMA = {
  selector: 'SequenceExpression',
  message: 'Write statements in place of a comma expression.',
};
const INNER_ASSIGNMENT = {
  // `() => (done = true)` is a statement in all but form.
  selector: 'AssignmentExpression:not(ExpressionStatement > *, ForStatement > *, ArrowFunctionExpression > .body)',
  message: 'Give the assignment a statement of its own.',
};

export default ts.config(
  { ignores: ['**/dist', 'coverage', 'results'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
    rules: {
      'no-restricted-syntax': ['error', COMMA, INNER_ASSIGNMENT],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
    },
  },
  {
    files: ['src/**'],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { local: { rules: { 'no-import-cycle': noImportCycle } } },
    rules: {
      'local/no-import-cycle': 'error',
      'no-console': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/consistent-type-imports': ['error', { disallowTypeAnnotations: false }],
    },
  },
  // These get most of their methods from a table, and the types of those from an interface of the same name.
  { files: ['src/sync/sync-*.ts'], rules: { '@typescript-eslint/no-unsafe-declaration-merging': 'off' } },
  { files: ['spec/**'], languageOptions: { globals: globals.jest } },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  ...importRules,
);
