import { defer, Subscription } from 'rxjs';
import { argumentsForm } from './arguments-form.js';
import { $, arrange, element, keyedList, setText } from './dom.js';
import { explain, reportBreakdown } from './faults.js';
import { detailNodes, resultNodes } from './result.js';

const IDLE = { isRunning: false, step: '', done: 0, output: [], hasFailed: false };
const ADVICE = { timeout: 'To wait longer, raise the time limit' };

/** Lists the tools and calls them. Each tool has a desk of its own, which holds its form, its call and its result. */
export function callPanel(hub) {
  const { limit, run, cancel } = $('#call').elements;
  const drawTools = keyedList($('#tools'), toolRow);
  const desks = new Map();
  let tools = [];
  let chosen;

  hub.tools$.subscribe({ next: followTools, error: reportBreakdown });
  hub.status$.subscribe({ next: clearRemoved, error: reportBreakdown });

  $('#call').onsubmit = (event) => {
    event.preventDefault();
    if (chosen?.isListed && !chosen.isRunning) start(chosen);
  };

  // A quick tool would have finished before the second click of a double click, and run again.
  run.onclick = (event) => {
    if (event.detail > 1) event.preventDefault();
  };

  // Cancelling is unsubscribing, and the server is told.
  cancel.onclick = () => {
    if (!chosen?.isRunning) return;
    chosen.call.unsubscribe();
    change(chosen, { isRunning: false, step: 'Cancelled', done: chosen.done ?? 0 });
  };

  // An image has no height until it has loaded.
  $('#result').addEventListener('load', revealOutcome, { capture: true });

  function followTools(latest) {
    tools = latest;
    for (const [name, desk] of desks) {
      const tool = tools.find((each) => each.name === name);
      desk.isListed = tool !== undefined;
      desk.tool = tool ?? desk.tool;
      desk.form.update(desk.tool.inputSchema);
    }
    draw();
  }

  /** A tool that is only missing from the list keeps its desk, since its server may be restarting. */
  function clearRemoved(status) {
    for (const [name, desk] of desks) {
      if (Object.hasOwn(status, desk.tool.server)) continue;
      desk.call.unsubscribe();
      desks.delete(name);
      if (desk === chosen) chosen = undefined;
    }
    draw();
  }

  function choose(name) {
    if (!desks.has(name)) {
      const tool = tools.find((each) => each.name === name);
      desks.set(name, {
        ...IDLE,
        tool,
        isListed: true,
        form: argumentsForm(tool.inputSchema),
        call: Subscription.EMPTY,
      });
    }
    chosen = desks.get(name);
    draw();
    // Not the first field: there a second Enter would call the tool, and a phone's keyboard would cover the form.
    $('#chosen').focus();
  }

  function start(desk) {
    const input = desk.form.read();
    if (!input) return change(desk, { ...IDLE, step: 'Nothing was sent' });
    change(desk, { ...IDLE, isRunning: true, step: 'Running…', done: undefined });
    desk.call = defer(() =>
      hub.callToolStream({ name: desk.tool.name, arguments: input }, { timeout: timeLimit() }),
    ).subscribe({
      next: (event) => change(desk, changesBy(event)),
      error: (error) => change(desk, endingBy(error)),
    });
  }

  function timeLimit() {
    if (!limit.validity.valid) throw new Error('The time limit must be a number of seconds, or 0 for none.');
    return limit.valueAsNumber * 1000 || Infinity;
  }

  function change(desk, changes) {
    Object.assign(desk, changes);
    draw();
    if (desk === chosen && changes.output?.length > 0) revealOutcome();
  }

  function draw() {
    const { tool, form, isListed, isRunning, step, done, output, hasFailed } = chosen ?? IDLE;
    drawTools(tools);
    setText($('#chosen'), tool?.name ?? 'Select a tool');
    setText($('#description'), tool?.description ?? '');
    $('#unlisted').hidden = !tool || isListed;
    arrange($('#arguments'), form ? [form.node] : []);
    // A button that is really disabled would drop the keyboard's focus in mid-call.
    [run.disabled, cancel.disabled] = [!tool, !tool];
    run.ariaDisabled = String(isRunning || !isListed);
    cancel.ariaDisabled = String(!isRunning);
    if (done === undefined) $('progress').removeAttribute('value');
    else $('progress').value = done;
    setText($('#step'), step);
    arrange($('#result'), output);
    $('#result').classList.toggle('fault', hasFailed);
  }

  function toolRow(name) {
    const button = element('button', { onclick: () => choose(name) }, name);
    function update() {
      button.ariaPressed = String(name === chosen?.tool.name);
      button.classList.toggle('running', desks.get(name)?.isRunning === true);
    }
    return { node: element('li', {}, button), update };
  }
}

/** Whoever is busy in another form is left there. */
function revealOutcome() {
  if (!$('form:focus-within:not(#call)')) $('#outcome').scrollIntoView({ block: 'nearest' });
}

function changesBy({ type, task, progress, total, message, result }) {
  if (type === 'status') return { step: task.statusMessage ?? task.status };
  if (type === 'progress') return { step: message ?? 'Running…', done: total > 0 ? progress / total : undefined };
  return ending(resultNodes(result), result.isError === true);
}

function endingBy(error) {
  const message = explain(error, ADVICE);
  if (error.reason !== 'bad-output') return ending([element('pre', {}, message), ...detailNodes(error.data)], true);
  // The tool has run, and the error holds its result.
  return ending([element('small', { className: 'note' }, message), ...resultNodes(error.data)], false);
}

function ending(output, hasFailed) {
  return { isRunning: false, step: hasFailed ? 'Failed' : 'Done', done: hasFailed ? 0 : 1, output, hasFailed };
}
