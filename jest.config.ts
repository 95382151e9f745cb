import type { Config } from 'jest';

const shared = {
  testEnvironment: 'node',
  roots: ['<rootDir>/src', '<rootDir>/spec'],
  extensionsToTreatAsEsm: ['.ts'],
  // Specs are not type-checked, so transpiling each file alone is enough.
  transform: {
    '\\.ts$': [
      'ts-jest',
      {
        useESM: true,
        tsconfig: {
          module: 'esnext',
          moduleResolution: 'bundler',
          verbatimModuleSyntax: false,
          esModuleInterop: true,
          rootDir: '.',
        },
      },
    ],
  },
  // Specs import the public entry points by their published names, and get the source.
  moduleNameMapper: {
    '^rx-mcp$': '<rootDir>/src/index.ts',
    '^rx-mcp/(ai-sdk|langchain|openai-agents)$': '<rootDir>/src/frameworks/$1.ts',
    '^rx-mcp/(.+)$': '<rootDir>/src/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': ['$1.js', '$1.ts'],
  },
};

export default {
  testTimeout: 30_000,
  maxWorkers: '100%',
  projects: [
    {
      ...shared,
      displayName: 'unit',
      testMatch: ['**/*.spec.ts'],
      testPathIgnorePatterns: ['/spec/(interop|package)/'],
    },
    { ...shared, displayName: 'package', testMatch: ['**/spec/package/**/*.spec.ts'] },
    { ...shared, displayName: 'interop', testMatch: ['**/spec/interop/**/*.spec.ts'] },
  ],
} satisfies Config;
