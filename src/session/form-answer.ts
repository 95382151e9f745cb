import type { Report } from '../protocol/diagnostic.js';
import { loadValidator } from '../protocol/json-schema/load.js';
import { sendable } from '../protocol/sendable.js';
import type { ElicitFormRequest, ElicitResult } from '../protocol/types/index.js';
import { writeJson } from '../support/json.js';
import { excerpt, messageOf, type JsonObject } from '../support/objects.js';

/** An accepted answer as the server is to get it. Rejects if it does not fit the form. */
export async function fittingAnswer(
  answer: ElicitResult,
  { requestedSchema: form }: ElicitFormRequest,
  appliesDefaults: boolean,
  report: Report,
): Promise<ElicitResult> {
  const given = answer.content ?? {};
  const defaults = Object.entries((appliesDefaults && form?.properties) || {})
    .filter(([name, field]) => field?.default != null && given[name] === undefined)
    .map(([name, field]) => [name, field.default]);
  const filled = Object.fromEntries(defaults) as typeof given;
  // A default is the server's own word, so it is not held to the form.
  const required = [form?.required ?? []].flat().filter((name) => !Object.hasOwn(filled, name));
  const fault = await faultIn(given, { ...form, type: 'object', required }, report);
  if (fault) throw new Error(`its answer does not fit the form ${excerpt(fault)}`);
  return appliesDefaults ? { ...answer, content: { ...given, ...sendable(filled, 'content') } } : answer;
}

async function faultIn(content: unknown, form: JsonObject, report: Report): Promise<string | undefined> {
  try {
    return (await loadValidator()).validateJson(form, JSON.parse(writeJson(content))).errorMessage;
  } catch (error) {
    report('schema', `an answer goes unchecked, as its form cannot be applied: ${excerpt(messageOf(error), 200)}`);
    return undefined;
  }
}
