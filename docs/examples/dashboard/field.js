import { isObject, isText } from './checks.js';
import { element } from './dom.js';

const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
let fieldCount = 0;

/** The control for a property that `simplify` has read. `read` gives `undefined` if it is empty, and throws if it is bad. */
export function field(name, schema, isRequired) {
  const { type, nullable, description } = schema;
  const choices = schema.choices ?? (type === 'boolean' && [{ value: false }, { value: true }]);
  const { control, kind, read, show } = choices ? choice(choices, schema, isRequired) : typed(schema);

  const id = `field-${++fieldCount}`;
  const traits = [kind, nullable && 'or null', isRequired ? '· required' : '· optional'].filter(Boolean).join(' ');
  const help = element('small', { id: `${id}-help` }, description);
  const hint = element('small', { id: `${id}-hint` }, traits);
  const heading = element('div', { className: 'row' }, element('label', { htmlFor: id }, name), hint);
  Object.assign(control, { id, ariaRequired: String(isRequired) });
  control.setAttribute('aria-describedby', `${hint.id} ${help.id}`);

  const firstChoice = nullable ? null : choices[0]?.value;
  const whenEmpty = isRequired && nullable ? null : undefined;
  return {
    name,
    isRequired,
    control,
    show,
    node: element('div', {}, heading, control, help),
    initial: schema.default ?? (isRequired && choices ? firstChoice : undefined),
    read: () => (control.value === '' ? whenEmpty : read(control.value)),
  };
}

function choice(choices, { type, nullable }, isRequired) {
  const lacksNull = nullable && !choices.some(({ value }) => value === null);
  const all = [...(isRequired ? [] : [{ value: undefined }]), ...choices, ...(lacksNull ? [{ value: null }] : [])];
  const textOf = (value) => (isText(value) && value.trim() ? value : (JSON.stringify(value) ?? ''));
  const options = all.map(({ value, title }) => new Option(title ?? textOf(value), textOf(value)));
  const control = element('select', {}, ...options);
  return {
    control,
    kind: type === 'boolean' ? type : 'choice',
    read: () => all[control.selectedIndex].value,
    show: (value) =>
      (control.selectedIndex = all.findIndex((each) => JSON.stringify(each.value) === JSON.stringify(value))),
  };
}

function typed({ type, nullable }) {
  const isNumeric = type === 'number' || type === 'integer';
  // A textarea keeps the line breaks of pasted text.
  const control = isNumeric ? element('input', { autocomplete: 'off' }) : element('textarea', { rows: 1 });
  Object.assign(control, { spellcheck: false, autocapitalize: 'off' });
  if (type === 'string') {
    control.onkeydown = submitOnEnter;
    const show = (value) => (control.value = isText(value) ? value : (JSON.stringify(value ?? undefined) ?? ''));
    return { control, kind: type, read: (text) => text, show };
  }
  function read(text) {
    if (text.trim() === '') return undefined;
    if (isNumeric) return nullable && text.trim() === 'null' ? null : parseNumber(text.trim(), type);
    const value = parseJson(text);
    const fits = type === 'array' ? Array.isArray(value) : type !== 'object' || isObject(value);
    if (!fits && !(nullable && value === null)) throw new Error(`must be a JSON ${type}`);
    return value;
  }
  const kind = isNumeric ? type : type === 'array' || type === 'object' ? `JSON ${type}` : 'JSON';
  return { control, kind, read, show: (value) => (control.value = JSON.stringify(value) ?? '') };
}

function submitOnEnter(event) {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!event.repeat) event.target.form.requestSubmit();
}

function parseNumber(text, type) {
  const number = DECIMAL.test(text) ? exactly(Number(text), text) : NaN;
  if (type === 'integer' && !Number.isInteger(number)) throw new Error('must be a whole number');
  if (Number.isNaN(number)) throw new Error('must be a number');
  return number;
}

export function parseJson(text) {
  try {
    return JSON.parse(text, (_key, value, parsed) =>
      typeof value === 'number' ? exactly(value, parsed?.source) : value,
    );
  } catch (error) {
    throw error instanceof SyntaxError ? new Error(`is not valid JSON (${error.message})`) : error;
  }
}

/** A long id would be rounded, and the tool would act on another one. */
function exactly(number, text) {
  const isRounded = /^[-+]?\d+$/.test(text) && !Number.isSafeInteger(number);
  if (isRounded || !Number.isFinite(number)) throw new Error('holds a number that is too large to send exactly');
  return number;
}
