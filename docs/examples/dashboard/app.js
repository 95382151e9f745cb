import { McpHub } from 'rx-mcp/hub';
import { BehaviorSubject, combineLatest, map, merge } from 'rxjs';
import { callPanel } from './call-panel.js';
import { $, element } from './dom.js';

const MOST_NOTIFICATIONS = 100;
const hub = new McpHub();
const selected$ = new BehaviorSubject(undefined);
callPanel(hub, selected$);

$('#add').onsubmit = (event) => {
  event.preventDefault();
  const { server, url } = event.target.elements;
  try {
    hub.addServer(server.value.trim(), { url: url.value });
    event.target.reset();
    $('#refusal').textContent = '';
  } catch (error) {
    $('#refusal').textContent = error.message;
  }
};

hub.status$.subscribe((status) => $('#servers').replaceChildren(...Object.entries(status).map(serverRow)));

combineLatest([hub.tools$, selected$]).subscribe(([tools, selected]) =>
  $('#tools').replaceChildren(...tools.map((tool) => toolRow(tool, selected))),
);

const oddities$ = hub.diagnostics$.pipe(map(({ server, kind, message }) => [server, `client: ${kind}`, message]));
const notifications$ = hub.notifications$.pipe(
  map(({ server, method, params: { _meta, ...params } = {} }) => [
    server,
    method.replace('notifications/', ''),
    JSON.stringify(params),
  ]),
);
merge(notifications$, oddities$).subscribe(([server, what, detail]) => {
  const log = $('#notifications');
  log.prepend(element('li', {}, element('b', {}, server), element('span', {}, what), detail.slice(0, 300)));
  log.children[MOST_NOTIFICATIONS]?.remove();
});

function serverRow([name, { state, transport, protocolVersion, toolCount, lastError }]) {
  const remove = element('button', { ariaLabel: `Remove ${name}`, onclick: () => hub.removeServer(name) }, '×');
  const badge = element('span', { className: `state ${state}` }, state);
  const facts = [`${toolCount} ${toolCount === 1 ? 'tool' : 'tools'}`, transport, protocolVersion].filter(Boolean);
  return element(
    'li',
    {},
    element('div', { className: 'row' }, element('b', {}, name), badge, remove),
    element('small', {}, facts.join(' · ')),
    state !== 'connected' && lastError && element('small', { className: 'fault' }, lastError.message),
  );
}

function toolRow(tool, selected) {
  const ariaPressed = String(tool.name === selected?.name);
  return element('li', {}, element('button', { ariaPressed, onclick: () => selected$.next(tool) }, tool.name));
}
