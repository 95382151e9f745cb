import { readFileSync } from 'node:fs';
import ts from 'typescript';
import { compile, OPTIONS } from './typescript.js';

const entries = Object.entries(JSON.parse(readFileSync('package.json', 'utf8')).exports)
  .filter(([, entry]) => entry.import)
  .map(([path, entry]) => [path.replace('.', 'rx-mcp'), entry.import.types]);
const program = compile(
  entries.map(([, file]) => file),
  OPTIONS.bundler,
);
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true });

/** A declaration as users see it, without comments or private members. */
function print(declaration) {
  const text = printer.printNode(ts.EmitHint.Unspecified, declaration, declaration.getSourceFile());
  return text.replace(/^\s*(private |#private).*\n/gm, '').replace(/^(export )?(declare )?/, '');
}

const declarationsOf = (symbol) =>
  (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol).declarations ?? [];
const exportsOf = (file) =>
  checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))).flatMap(declarationsOf);
const exportedAnywhere = new Set(entries.flatMap(([, file]) => exportsOf(file)));

/** With the package's unexported types that they are built from, such as the options that an interface extends. */
function withParts(exported) {
  const all = new Set(exported);
  const isPart = (each) =>
    (ts.isInterfaceDeclaration(each) || ts.isTypeAliasDeclaration(each) || ts.isClassDeclaration(each)) &&
    !each.getSourceFile().fileName.includes('node_modules') &&
    !exportedAnywhere.has(each);
  const visit = (node) => {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    for (const part of symbol ? declarationsOf(symbol).filter(isPart) : []) all.add(part);
    ts.forEachChild(node, visit);
  };
  all.forEach(visit);
  return [...all];
}

test.each(entries)('%s exports what it has promised', (_name, file) => {
  expect(withParts(exportsOf(file)).map(print).sort().join('\n')).toMatchSnapshot();
});

test('the client introduces itself with the version of the package', async () => {
  const { McpAsyncClient } = await import('rx-mcp');
  const client = new McpAsyncClient({ command: 'unused' });
  expect(client.getClientInfo()).toEqual({
    name: 'rx-mcp',
    version: JSON.parse(readFileSync('package.json', 'utf8')).version,
  });
});
