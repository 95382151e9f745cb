import { isObject } from './checks.js';
import { arrange, element } from './dom.js';
import { field, parseJson } from './field.js';
import { simplify } from './schema.js';

/** A field for each property of a schema, and the same arguments as JSON. Typing in either fills the other. */
export function argumentsForm(firstSchema) {
  const list = element('div', { className: 'fields' });
  const json = element('textarea', { id: 'json', name: 'input', spellcheck: false, value: '{}' });
  const label = element('label', { htmlFor: json.id }, 'Arguments as JSON');
  const complaint = element('small', { className: 'fault', role: 'alert' });
  let values = new Map();
  let fields = new Map();
  /** By control: why its text cannot be sent. */
  const faults = new Map();

  function attempt(control, work) {
    faults.delete(control);
    control.ariaInvalid = null;
    if (control.nextSibling === complaint) complaint.remove();
    try {
      work();
    } catch (error) {
      faults.set(control, error.message);
    }
  }

  function complain(control, message) {
    control.ariaInvalid = 'true';
    complaint.textContent = message;
    control.after(complaint);
  }

  function refuse(control, message) {
    complain(control, message);
    control.focus();
    complaint.scrollIntoView({ block: 'nearest' });
  }

  function takeField({ name, control, read }) {
    attempt(control, () => {
      values.delete(name);
      const value = read();
      if (value !== undefined) values.set(name, value);
    });
  }

  function takeJson() {
    const parsed = parseJson(json.value.trim() || '{}');
    if (!isObject(parsed)) throw new Error('must be a JSON object');
    values = new Map(Object.entries(parsed));
    for (const { name, control, show } of fields.values()) attempt(control, () => show(values.get(name)));
  }

  const jsonFault = () => `The text under "${label.textContent}" ${faults.get(json)}.`;

  /** Text that could not be read is in no field, so writing over it would lose it. */
  function showJson() {
    if (faults.has(json)) return complain(json, `${jsonFault()} Once you have mended it, it fills the fields anew.`);
    const names = new Set([...fields.keys(), ...values.keys()]);
    const inOrder = Object.fromEntries([...names].map((name) => [name, values.get(name)]));
    json.value = JSON.stringify(inOrder, null, 2);
  }

  /** A field is made anew only if its own definition has changed, and then takes over what was typed. */
  function fieldFor(name, schema, isRequired) {
    const definition = JSON.stringify([schema, isRequired]);
    const old = fields.get(name);
    if (old?.definition === definition) return old;
    const made = { ...field(name, schema, isRequired), definition };
    if (old) made.control.value = old.control.value;
    else made.show(values.has(name) ? values.get(name) : made.initial);
    takeField(made);
    made.control.oninput = () => {
      takeField(made);
      showJson();
    };
    return made;
  }

  function update(root) {
    const { properties, required } = root;
    const before = fields;
    const focused = [...before.values()].find(({ control }) => control === document.activeElement);
    const isRequired = (name) => Array.isArray(required) && required.includes(name);
    const entries = Object.entries(isObject(properties) ? properties : {});
    fields = new Map(entries.map(([name, schema]) => [name, fieldFor(name, simplify(schema, root), isRequired(name))]));
    if (fields.size === before.size && [...fields].every(([name, each]) => each === before.get(name))) return;

    for (const name of before.keys()) if (!fields.has(name)) values.delete(name);
    const nodes = [...fields.values()].map(({ node }) => node);
    arrange(list, nodes);
    fields.get(focused?.name)?.control.focus();
    showJson();
  }

  /** The arguments. If they cannot be sent, it says why at the field at fault, and gives `undefined`. */
  function read() {
    if (faults.has(json)) return refuse(json, jsonFault());
    for (const { name, control, isRequired } of fields.values()) {
      if (faults.has(control)) return refuse(control, `"${name}" ${faults.get(control)}.`);
      if (isRequired && !values.has(name)) return refuse(control, `"${name}" is required.`);
    }
    complaint.remove();
    return Object.fromEntries(values);
  }

  json.oninput = () => attempt(json, takeJson);
  update(firstSchema);
  return { node: element('div', { className: 'fields' }, list, element('div', {}, label, json)), update, read };
}
