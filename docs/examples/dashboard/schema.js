import { isObject, isText } from './checks.js';

/** References may go round in a circle. */
const DEEPEST = 8;

/**
 * What a field needs to know of a property: its `type`, whether it is `nullable`, and its `choices` if it lists all
 * that it allows. It follows references within `root`, and looks through unions. What it cannot tell has no type.
 */
export function simplify(schema, root, depth = 0) {
  if (!isObject(schema) || depth > DEEPEST) return {};
  const inner = (each) => simplify(each, root, depth + 1);
  const members = schema.anyOf ?? schema.oneOf ?? (Array.isArray(schema.type) && schema.type.map((type) => ({ type })));
  const values = 'const' in schema ? [schema.const] : schema.enum;
  return {
    ...(isText(schema.$ref) && inner(lookUp(schema.$ref, root))),
    ...(schema.allOf?.length === 1 && inner(schema.allOf[0])),
    ...(Array.isArray(members) && union(members.map(inner))),
    ...(isText(schema.type) && { type: schema.type }),
    ...(isText(schema.description) && { description: schema.description }),
    ...('default' in schema && { default: schema.default }),
    ...(Array.isArray(values) && { choices: values.map((value) => ({ value, title: titleOf(schema) })) }),
  };
}

/** Beside an `enum`, a title is that of the whole list. */
const titleOf = (schema) => ('const' in schema && isText(schema.title) ? schema.title : undefined);

function union(members) {
  const others = members.filter(({ type }) => type !== 'null');
  const nullable = others.length < members.length || others.some((each) => each.nullable);
  if (others.length === 1) return { ...others[0], nullable };
  const isChoice = others.every(({ choices }) => choices);
  return { nullable, choices: isChoice ? others.flatMap(({ choices }) => choices) : undefined };
}

/** Follows a JSON pointer such as `#/$defs/Colour`. */
function lookUp(reference, root) {
  const [file, ...path] = reference.split('/');
  if (file !== '#') return undefined;
  try {
    const keys = path.map((part) => decodeURIComponent(part).replaceAll('~1', '/').replaceAll('~0', '~'));
    return keys.reduce((node, key) => node[key], root);
  } catch {
    return undefined;
  }
}
