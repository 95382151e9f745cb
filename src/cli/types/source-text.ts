import { indent, printable } from '../terminal/printable.js';

// The only ways in which a server's text gets into the generated source.

const LONGEST_COMMENT = 4000;
const LONGEST_NAME = 60;

export function literal(text: string): string {
  const inner = JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'");
  return `'${printable(inner)}'`;
}

export function propertyName(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : literal(name);
}

/** It starts with a capital, as no reserved word does. */
export function typeName(text: string): string {
  const words = text.slice(0, LONGEST_NAME).match(/[A-Za-z\d]+/g) ?? [];
  const name = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('');
  return /^[A-Z]/.test(name) ? name : `Type${name}`;
}

/** A doc comment with its line end, or nothing if there is no text. */
export function comment(text: unknown): string {
  if (typeof text !== 'string' || text.trim() === '') return '';
  const shortened = text.length > LONGEST_COMMENT ? `${text.slice(0, LONGEST_COMMENT)}…` : text;
  const lines = shortened
    .trim()
    .replaceAll('*/', '*\\/')
    // Tools obey `@ts-ignore`, `@deprecated` and the like. An editor shows the entity as the sign.
    .replace(/(?<![a-z\d])@|@(?=ts-|internal)/gi, '&#64;')
    .split(/\r\n|[\n\r\u2028\u2029]/)
    .map((line) => printable(line.trimEnd()));
  if (lines.length === 1) return `/** ${lines[0]} */\n`;
  return `/**\n${lines.map((line) => ` * ${line}`.trimEnd()).join('\n')}\n */\n`;
}

/** The members of a union. */
export type Type = string[];

const LONGEST_INLINE = 60;

export const UNKNOWN = ['unknown'];
export const ANY_OBJECT = [block(['[key: string]: unknown;'])];

export function sourceOf(type: Type): string {
  return type.join(' | ') || 'never';
}

export function operand(type: Type): string {
  return type.length > 1 ? `(${sourceOf(type)})` : sourceOf(type);
}

export function listOf(item: Type): Type {
  return [`${operand(item)}[]`];
}

export function union(types: Type[]): Type {
  const members = new Set(types.flat());
  return members.has('unknown') ? UNKNOWN : [...members];
}

/** `type: 'object'` beside other parts adds nothing but an index signature, which would let any property pass. */
export function intersection(types: Type[]): Type {
  const known = types.filter(([first]) => first !== 'unknown');
  const specific = known.filter((type) => sourceOf(type) !== sourceOf(ANY_OBJECT));
  const parts = [...new Set(specific.map(operand))];
  return parts.length > 1 ? [`(${parts.join(' & ')})`] : (specific[0] ?? known[0] ?? UNKNOWN);
}

/** The braces around members that each end in a semicolon. */
export function block(members: string[]): string {
  const inline = members.join(' ');
  if (inline.length <= LONGEST_INLINE && !inline.includes('\n')) return inline ? `{ ${inline.slice(0, -1)} }` : '{}';
  return `{\n${indent(members.join('\n'))}\n}`;
}
