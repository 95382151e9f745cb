import { readdirSync, readFileSync } from 'node:fs';
import ts from 'typescript';

export const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
export const read = (file) => readFileSync(file, 'utf8');

/** `language` is a pattern for the word after the fence. */
export const samplesOf = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`(?:${language})\n(.*?)^\`\`\``, 'gms'))].map((match) => match[1]);

/** The streams that the guide says never fail. */
export const NEVER_FAILING = {
  client: ['notifications$', 'logs$', 'progress$', 'status$', 'diagnostics$', 'traffic$', 'stderr$', 'calls$'],
  hub: [
    'tools$',
    'resources$',
    'prompts$',
    'notifications$',
    'logs$',
    'progress$',
    'status$',
    'diagnostics$',
    'stderr$',
    'traffic$',
    'calls$',
  ],
};

const isCallOf = (node, method) =>
  ts.isCallExpression(node) && ts.isPropertyAccessExpression(node.expression) && node.expression.name.text === method;

function neverFails(stream) {
  if (isCallOf(stream, 'pipe')) return /^catchError\(/.test(stream.arguments.at(-1)?.getText());
  return (
    ts.isPropertyAccessExpression(stream) &&
    NEVER_FAILING[stream.expression.getText() === 'hub' ? 'hub' : 'client'].includes(stream.name.text)
  );
}

const takesErrors = (observer) =>
  observer && ts.isObjectLiteralExpression(observer) && observer.properties.some(({ name }) => name?.text === 'error');

/** The text of each stream that `code` subscribes to although an error of it would go unhandled. */
export function unguardedStreamsIn(code) {
  const found = [];
  function visit(node) {
    if (isCallOf(node, 'subscribe') && !takesErrors(node.arguments[0]) && !neverFails(node.expression.expression))
      found.push(node.expression.expression.getText().replace(/\s+/g, ' '));
    ts.forEachChild(node, visit);
  }
  visit(ts.createSourceFile('sample.ts', code, ts.ScriptTarget.Latest, true));
  return found;
}
