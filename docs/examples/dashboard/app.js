import { McpHub } from 'rx-mcp/hub';
import { map, merge } from 'rxjs';
import { callPanel } from './call-panel.js';
import { $, element } from './dom.js';
import { reportBreakdown } from './faults.js';
import { serverPanel } from './server-panel.js';
import { keepServers } from './servers.js';

const MOST_NOTIFICATIONS = 100;

const hub = new McpHub(undefined, {
  // A slow server does not hold back the tools of the others.
  startupWait: 0,
  // A server that holds no stream open is found to be away only by asking it.
  heartbeatInterval: 2000,
});
serverPanel(keepServers(hub));
callPanel(hub);

// A held Enter presses a button, or submits a form, once. In a text area it goes on making lines.
addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && event.repeat && !event.target.matches('textarea')) event.preventDefault();
});

const oddities$ = hub.diagnostics$.pipe(map(({ server, kind, message }) => [server, `client: ${kind}`, message]));
const notifications$ = hub.notifications$.pipe(
  map(({ server, method, params: { _meta, progressToken, ...params } = {} }) => [
    server,
    method.replace('notifications/', ''),
    JSON.stringify(params),
  ]),
);
merge(notifications$, oddities$).subscribe({ next: log, error: reportBreakdown });

function log([server, what, detail]) {
  const list = $('#notifications');
  list.prepend(element('li', {}, element('b', {}, server), element('span', {}, what), detail.slice(0, 300)));
  list.children[MOST_NOTIFICATIONS]?.remove();
}
