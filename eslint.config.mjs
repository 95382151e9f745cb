import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

const CORE = ['support', 'protocol', 'transport', 'session', 'client'];

/** What each folder of src may import. Imports point down only; `index.js` is the public API. */
const LAYERS = {
  ...Object.fromEntries(CORE.map((layer, height) => [layer, CORE.slice(0, height)])),
  auth: ['support', 'protocol', 'transport'],
  providers: ['support', 'protocol'],
  otel: CORE,
  testing: CORE,
  hub: CORE,
  sync: [...CORE, 'auth'],
  builder: [...CORE, 'sync'],
  frameworks: [...CORE, 'hub', 'providers'],
  skills: ['index.js'],
  events: ['index.js'],
};

const layerRules = Object.entries(LAYERS).map(([layer, allowed]) => {
  const refused = [...Object.keys(LAYERS), 'index.js'].filter((other) => other !== layer && !allowed.includes(other));
  const pattern = {
    regex: `^(\\.\\./)+(${refused.join('|')})(/|$)`,
    message: `${layer} may import only: ${allowed.join(', ') || 'itself'}.`,
  };
  return { files: [`src/${layer}/**`], rules: { 'no-restricted-imports': ['error', { patterns: [pattern] }] } };
});

export default ts.config(
  { ignores: ['**/dist', 'coverage', 'results'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }] },
  },
  {
    files: ['src/**'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      'no-console': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/consistent-type-imports': ['error', { disallowTypeAnnotations: false }],
    },
  },
  { files: ['spec/**'], languageOptions: { globals: globals.jest } },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  ...layerRules,
);
