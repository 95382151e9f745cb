// The packed package beside other versions of `ai`, and in the frameworks that take its tools.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pack, run } from '../package/npm.js';
import { findProgram } from './programs.js';

const INSTALL_TIME = 600_000;
const node = findProgram('NODE_22', ['node'], ['-e', 'new Set().union(new Set())'], 'Install Node 22 or later');
const root = mkdtempSync(join(tmpdir(), 'rx-mcp-agents-'));
const script = (path) => ({ command: process.execPath, args: [resolve(path)] });
const mcpServers = {
  lab: script('spec/frameworks/fixtures/lab.mjs'),
  everything: script('node_modules/@modelcontextprotocol/server-everything/dist/index.js'),
};
const env = { PATH: process.env.PATH, HUB_CONFIG: JSON.stringify({ mcpServers }), MASTRA_TELEMETRY_DISABLED: '1' };

let tarball;
beforeAll(() => {
  tarball = pack(root);
}, INSTALL_TIME);
afterAll(() => rmSync(root, { recursive: true }), INSTALL_TIME);

/** A project with these packages. It gives the way to run a program there, and read the JSON that it prints. */
function projectWith(...packages) {
  const folder = mkdtempSync(join(root, 'project-'));
  beforeAll(() => {
    writeFileSync(join(folder, 'package.json'), '{}');
    run(folder, 'npm', 'install', '--prefer-offline', '--no-audit', '--ignore-scripts', 'zod@4', tarball, ...packages);
    cpSync('spec/interop/fixtures/agents', folder, { recursive: true });
  }, INSTALL_TIME);
  return (...args) => JSON.parse(execFileSync(node, args, { cwd: folder, env, stdio: 'pipe' }));
}

const text = (value) => ({ type: 'text', value });
const tourWith = (imageType) => ({
  asksFirst: true,
  read: [
    text('The sum of 19 and 23 is 42.'),
    text('counted'),
    { type: 'error-text', value: expect.stringContaining('the disk is full') },
    { type: 'json', value: { celsius: 21 } },
    { type: 'content', value: [{ type: 'text' }, { type: imageType, mediaType: 'image/png' }, { type: 'text' }] },
    text('{"slug":"a_b"}'),
    text(expect.stringContaining('3 resource links')),
  ],
});

describe('beside frameworks that are too old for their adapters', () => {
  const play = projectWith('ai@5.0.299', '@opentelemetry/api@1.4.1');

  it('installs and loads', () => {
    expect(play('-p', "JSON.stringify(typeof require('rx-mcp/hub').McpHub)")).toBe('function');
  });
});

describe('ai 6', () => {
  const play = projectWith('ai@6.0.347');

  it('runs the tools', () => expect(play('ai.mjs', 'v3')).toMatchObject(tourWith('image-data')));
});

// Code mode asks for this very version of `ai`.
describe('ai 7', () => {
  const play = projectWith('ai@7.0.85', '@ai-sdk/code-mode@1.0.42', '@mastra/core@1.85.0');

  it('runs the tools', () => expect(play('ai.mjs', 'v4')).toMatchObject(tourWith('file')));

  it.each([
    ['v2', 'media'],
    ['v3', 'image-data'],
    ['v4', 'file'],
  ])('runs them in a Mastra agent with a %s model', (version, imageType) => {
    const { searched, offered, ...tour } = play('mastra.mjs', version);
    expect(tour).toMatchObject(tourWith(imageType));
    expect(searched[0].value.tools[0].name).toBe('everything__get-sum');
    expect(JSON.stringify(offered[1].inputSchema.properties.arguments)).toContain('"additionalProperties":true');
    expect(searched[1]).toEqual(text('The sum of 1 and 2 is 3.'));
  });

  it('runs them from code, and tells the model the type of their results', () => {
    const { read, offered } = play('code-mode.mjs');
    expect(read[0].value).toEqual([
      'The sum of 19 and 23 is 42.',
      'counted',
      'number',
      expect.stringMatching('failed'),
    ]);
    expect(offered[0].description).toContain('temperature: number');
  });
});

describe('what the real provider packages send', () => {
  const play = projectWith(
    ...['ai@7.1.21', '@ai-sdk/openai@4.0.145', '@ai-sdk/openai-compatible@3.0.103'],
    ...['@ai-sdk/anthropic@4.0.129', '@ai-sdk/google@4.0.137', '@openai/agents@0.20.0'],
    ...['langchain@1.6.7', '@langchain/core@1.5.1', '@langchain/openai@1.8.5', '@langchain/anthropic@1.6.6'],
    ...['@langchain/google-genai@2.3.7', '@langchain/aws@1.4.5'],
  );
  let sent;
  beforeAll(() => {
    sent = play('wire.mjs');
  }, INSTALL_TIME);

  it.each([
    ['ai responses', 'media'],
    ['ai anthropic', 'media'],
    ['ai google', 'media'],
    ['ai chat', 'note'],
    ['ai compatible', 'note'],
    ['agents responses', 'media'],
    ['agents chat', 'note'],
    ['middleware chosen for the run', 'note'],
    ...['middleware', 'tools'].flatMap((way) => [
      [`${way} responses`, 'media'],
      [`${way} anthropic`, 'media'],
      [`${way} chat`, 'note'],
      [`${way} google`, 'note'],
      [`${way} bedrock`, 'note'],
    ]),
  ])('%s has an image and a PDF as %s', (run, fate) => {
    expect(sent[run]).toMatchObject({ image: fate, pdf: fate, hasText: true });
  });

  it.each(['ai responses', 'agents responses', 'middleware responses'])('%s has tools that are not strict', (run) => {
    expect(sent[run].strict).toBe(false);
  });

  it('leaves strict what the application has made so, and tells no other provider', () => {
    expect(sent['middleware strict model'].strict).toBe(true);
    expect(sent['middleware response format'].isFormatStrict).toBe(true);
    expect(sent['middleware anthropic']).not.toHaveProperty('strict');
  });
});
