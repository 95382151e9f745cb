// A tool's result as nodes. Media go into <img> and <audio>, where not even SVG can run or load anything.
import { isHttpUrl, isText } from './checks.js';
import { element } from './dom.js';

const TEXTUAL = /^text\/|[/+](json|xml)$/;

export function resultNodes({ content, structuredContent }) {
  const nodes = content.map(block);
  if (structuredContent !== undefined) nodes.push(figure('Structured content', json(structuredContent)));
  return nodes.length > 0 ? nodes : [element('small', {}, 'The result is empty.')];
}

/** The `data` of an error. */
export const detailNodes = (data) => (data === undefined ? [] : [figure('Details', json(data))]);

function block(part) {
  const { type, text, data, mimeType, resource, uri } = part;
  if (type === 'text' && isText(text)) return element('pre', {}, text);
  if ((type === 'image' || type === 'audio') && isText(data)) return bytes(data, mimeType);
  if (type === 'resource_link' && isText(uri)) return link(part);
  if (type === 'resource' && isText(resource?.text)) return embedded(resource, element('pre', {}, resource.text));
  if (type === 'resource' && isText(resource?.blob))
    return embedded(resource, bytes(resource.blob, resource.mimeType, resource.uri));
  return json(part);
}

function bytes(base64, mimeType, uri) {
  const type = /^[\w.+-]+\/[\w.+-]+/.exec(mimeType)?.[0].toLowerCase() ?? 'unknown type';
  // Under its own type, a file could be opened as a page.
  const href = `data:application/octet-stream;base64,${base64}`;
  const download = element(
    'a',
    { href, download: (isText(uri) && /[\w.-]+$/.exec(uri.slice(-100))?.[0]) || 'result' },
    `Download (${type})`,
  );
  const media = { src: `data:${type};base64,${base64}`, onerror: () => holder.replaceChildren(...undecodable) };
  const undecodable = ['The browser cannot show this. ', download];
  const holder = element('div');

  if (type.startsWith('image/')) holder.append(element('img', { ...media, alt: `Result (${type})` }));
  else if (type.startsWith('audio/')) holder.append(element('audio', { ...media, controls: true }));
  else holder.append((TEXTUAL.test(type) && decoded(base64)) || download);
  return holder;
}

function decoded(base64) {
  try {
    const octets = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
    return element('pre', {}, new TextDecoder('utf-8', { fatal: true }).decode(octets));
  } catch {
    return undefined;
  }
}

/** The address is always in sight, and only one on the web can be followed. */
function link({ uri, name, title, description }) {
  const target = isHttpUrl(uri)
    ? element('a', { href: uri, target: '_blank', rel: 'noopener noreferrer' }, uri)
    : element('code', {}, uri);
  return figure(joined(title ?? name, description), target);
}

const joined = (...parts) => parts.filter(isText).join(' · ');
const json = (value) => element('pre', {}, JSON.stringify(value, null, 2));
const figure = (caption, body) => element('figure', {}, element('figcaption', {}, caption), body);
const embedded = ({ uri, mimeType }, body) => figure(joined(uri, mimeType), body);
