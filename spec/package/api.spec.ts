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

test.each(entries)('%s exports what it has promised', (_name, file) => {
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
  const declarations = exported
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap(
      (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol).declarations,
    );
  expect(declarations.map(print).join('\n')).toMatchSnapshot();
});

test('the client introduces itself with the version of the package', async () => {
  const { McpAsyncClient } = await import('rx-mcp');
  const client = new McpAsyncClient({ command: 'unused' });
  expect(client.getClientInfo()).toEqual({
    name: 'rx-mcp',
    version: JSON.parse(readFileSync('package.json', 'utf8')).version,
  });
});
