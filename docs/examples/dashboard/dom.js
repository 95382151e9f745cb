export const $ = (selector) => document.querySelector(selector);

/** Strings become text nodes, so nothing that a server says is ever read as HTML. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}
