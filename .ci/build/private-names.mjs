import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';

/** The private members that are reached only through `this`, which the browser build may give short names. */
export function privateNames() {
  const [declared, usedOtherwise] = [new Set(), new Set()];
  const isThis = (node) => node?.kind === ts.SyntaxKind.ThisKeyword;
  const visit = (node) => {
    const { parent } = node;
    if (ts.isStringLiteralLike(node)) usedOtherwise.add(node.text);
    else if (ts.isIdentifier(node) && (parent.propertyName ?? parent.name) === node) {
      const isProperty =
        ts.isPropertyAccessExpression(parent) ||
        ts.isObjectLiteralElement(parent) ||
        ts.isBindingElement(parent) ||
        ts.isClassElement(parent) ||
        ts.isParameterPropertyDeclaration(parent, parent.parent);
      const owner = ts.isBindingElement(parent) ? parent.parent.parent.initializer : parent.expression;
      if (ts.getCombinedModifierFlags(parent) & ts.ModifierFlags.NonPublicAccessibilityModifier)
        declared.add(node.text);
      else if (isProperty && !isThis(owner)) usedOtherwise.add(node.text);
    }
    ts.forEachChild(node, visit);
  };
  for (const file of readdirSync('src', { recursive: true }).filter((name) => name.endsWith('.ts')))
    visit(ts.createSourceFile(file, readFileSync(join('src', file), 'utf8'), ts.ScriptTarget.Latest, true));
  return new RegExp(`^(${[...declared].filter((name) => /^\w+$/.test(name) && !usedOtherwise.has(name)).join('|')})$`);
}
