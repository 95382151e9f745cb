import { defer, finalize, Subscription } from 'rxjs';
import { $ } from './dom.js';

const BLANKS = { number: 0, integer: 0, boolean: false, array: [], object: {} };

/** Calls the selected tool. Cancelling is unsubscribing, and the server is told. */
export function callPanel(hub, selected$) {
  const { input, run, cancel } = $('#call').elements;
  const bar = $('progress');
  let call = Subscription.EMPTY;

  selected$.subscribe((tool) => {
    if (!tool) return;
    $('#chosen').textContent = tool.name;
    $('#description').textContent = tool.description ?? '';
    input.value = JSON.stringify(blankArguments(tool.inputSchema), null, 2);
    run.disabled = !call.closed;
  });

  $('#call').onsubmit = (event) => {
    event.preventDefault();
    [run.disabled, cancel.disabled] = [true, false];
    bar.removeAttribute('value');
    show('Running…');
    call = defer(() => hub.callToolStream({ name: selected$.value.name, arguments: JSON.parse(input.value) }))
      .pipe(finalize(rest))
      .subscribe({ next: follow, error: (error) => show('Failed', error.message, true) });
  };

  cancel.onclick = () => {
    call.unsubscribe();
    show('Cancelled');
  };

  function rest() {
    [run.disabled, cancel.disabled] = [false, true];
    if (!bar.hasAttribute('value')) bar.value = 0;
  }

  function follow(event) {
    if (event.type === 'status') return show(event.task.statusMessage ?? event.task.status);
    if (event.type === 'progress') {
      if (event.total > 0) bar.value = event.progress / event.total;
      return show(event.message ?? 'Running…');
    }
    const { content, structuredContent, isError } = event.result;
    const text = content.map((block) => block.text ?? `[${block.type}]`).join('\n');
    bar.value = 1;
    show(isError ? 'Failed' : 'Done', text || JSON.stringify(structuredContent, null, 2), isError);
  }
}

function show(step, result = '', failed = false) {
  $('#step').textContent = step;
  $('#result').textContent = result;
  $('#result').classList.toggle('fault', failed);
}

/** The arguments that are required or have a default, ready to be filled in. */
function blankArguments({ properties, required }) {
  const wanted = Object.entries(properties ?? {}).filter(
    ([name, schema]) => required?.includes?.(name) || schema?.default !== undefined,
  );
  return Object.fromEntries(
    wanted.map(([name, schema]) => [name, schema?.default ?? schema?.enum?.[0] ?? BLANKS[schema?.type] ?? '']),
  );
}
