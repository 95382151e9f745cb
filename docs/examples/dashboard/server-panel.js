import { $, keyedList, setText } from './dom.js';
import { explain, reportBreakdown } from './faults.js';

export function serverPanel(servers) {
  onSubmit($('#add'), ({ server, url, token }) => {
    servers.add(server.value.trim(), { url: url.value, token: token.value });
    $('#add').reset();
  });
  $('#discard').onclick = servers.discardUnreadable;

  const draw = keyedList($('#servers'), (name) => serverRow(name, servers));
  servers.list$.subscribe({ next: draw, error: reportBreakdown });
}

function serverRow(name, servers) {
  const node = $('#server-row').content.firstElementChild.cloneNode(true);
  const part = (selector) => node.querySelector(selector);
  const [form, toggle, slot] = [part('form'), part('.edit'), part('.slot')];
  const { url, token } = form.elements;
  let server;
  let neededInput = false;
  let closesOnceConnected = false;

  part('b').textContent = name;
  part('.remove').ariaLabel = `Remove ${name}`;
  toggle.ariaLabel = `Edit ${name}`;
  url.ariaLabel = `Address of ${name}`;
  token.ariaLabel = `Token for ${name}`;
  form.remove();

  part('.remove').onclick = ({ detail: clicks }) => {
    // The second click of a double click lands on the row that has moved up.
    if (clicks > 1) return;
    servers.remove(name);
    $('#servers-title').focus();
  };
  toggle.onclick = () => (isOpen() ? close() : open());
  onSubmit(form, () => {
    servers.edit(name, { url: url.value, token: token.value });
    closesOnceConnected = true;
    update(server);
  });

  const isOpen = () => slot.contains(form);

  function open() {
    form.reset();
    // A shortened address is not offered, or one press would connect to it.
    [url.value, token.value] = [server.isShortened ? '' : server.url, server.token ?? ''];
    toggle.ariaExpanded = 'true';
    slot.append(form);
  }

  function close() {
    if (form.contains(document.activeElement)) toggle.focus();
    closesOnceConnected = false;
    toggle.ariaExpanded = 'false';
    form.remove();
  }

  function update(latest) {
    server = latest;
    const { state, failing, toolCount, transport, protocolVersion, lastError, isShortened, lacksToken } = server;
    const shownState = state === 'connected' && failing ? 'failing' : state;
    const fault = shownState === 'connected' ? undefined : lastError;
    const facts = [`${toolCount} ${toolCount === 1 ? 'tool' : 'tools'}`, transport, protocolVersion];
    part('.state').className = `state ${shownState}`;
    setText(part('.state'), shownState);
    setText(part('.facts'), facts.filter(Boolean).join(' · '));
    setText(part('.note'), waitsOf(server).filter(Boolean).join(' '));
    setText(part('.fault'), fault ? explain(fault) : '');

    const needsInput = isShortened || lacksToken || fault?.kind === 'auth';
    if (needsInput && !neededInput && !isOpen()) open();
    if (closesOnceConnected && state === 'connected') close();
    neededInput = needsInput;
  }

  return { node, update };
}

/** What a server waits for. It has a revision as soon as it has answered, and is connected once its tools are listed. */
function waitsOf({ state, protocolVersion, url, isShortened, lacksToken }) {
  return [
    state === 'connecting' && `Waiting for ${protocolVersion ? 'its list of tools' : 'the server to answer'}.`,
    isShortened && `Only ${url} was stored, since the rest may be secret. Enter the whole address again.`,
    lacksToken && 'Its token was not stored. Enter it again.',
  ];
}

/** A refusal is shown in the form that it is about. */
function onSubmit(form, act) {
  const refusal = form.querySelector('.refusal');
  form.onreset = () => setText(refusal, '');
  form.onsubmit = (event) => {
    event.preventDefault();
    setText(refusal, '');
    try {
      act(form.elements);
    } catch (error) {
      setText(refusal, error.message);
      refusal.scrollIntoView({ block: 'nearest' });
    }
  };
}
