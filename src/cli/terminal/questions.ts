// Elicitation: a server's forms and links, put to the person at the terminal.
import { openSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { ReadStream } from 'node:tty';
import { openBrowser } from '../../auth/login/platform.js';
import type { HubOptions } from '../../hub/index.js';
import type { ElicitFormRequest, ElicitResult, ElicitUrlRequest, HandlerContext, JsonSchema } from '../../index.js';
import { validateJson } from '../../protocol/json-schema/index.js';
import { propertiesOf, requiredOf, schemasIn } from '../../providers/schema-parts.js';
import { onAbort } from '../../support/awaitable.js';
import { parseWithBigInts } from '../../support/json.js';
import { asText, attempt, fieldsOf, isObject, itemsOf, raise } from '../../support/objects.js';
import { roundedIfBig } from '../input/convert.js';
import { prompting, say, sayFor, sayVerbatim } from './streams.js';

type Asker = Pick<HandlerContext, 'server' | 'signal'>;

const DECLINE: ElicitResult = { action: 'decline' };
const CANCEL: ElicitResult = { action: 'cancel' };

let lastQuestion: Promise<unknown> | undefined;
let terminal: ReadStream | undefined;
let lines: AsyncIterator<string, undefined> | undefined;
/** A line that a withdrawn question was waiting for. It goes to the next one. */
let awaited: Promise<IteratorResult<string, undefined>> | undefined;

/**
 * Without a terminal there are none, so no server takes the command for one that can ask. Nothing is read from it until
 * a question comes.
 */
export function questionHandlers(): HubOptions {
  terminal ??= process.stderr.isTTY ? openTerminal() : undefined;
  return terminal ? { elicitation: askForm, urlElicitation: askToVisit } : {};
}

/** Stdin may hold the arguments, so it is only the second choice, for systems without that file. */
function openTerminal(): ReadStream | undefined {
  return attempt(() => new ReadStream(openSync('/dev/tty', 'r'))) ?? (process.stdin.isTTY ? process.stdin : undefined);
}

/** The line that is typed. Rejects on Ctrl-D, and when the answer is no longer wanted. */
export async function ask(label: string, signal: AbortSignal): Promise<string> {
  if (!terminal || signal.aborted) throw new Unanswered();
  // The terminal stays in its usual mode, so it edits the line itself, and Ctrl-C is a signal.
  lines ??= createInterface({ input: terminal, terminal: false })[Symbol.asyncIterator]();
  awaited ??= lines.next();
  const withdrawn = new Promise<undefined>((resolve) => onAbort(signal, () => resolve(undefined)));
  const line = await prompting(label, Promise.race([awaited, withdrawn]));
  if (!line || line.done) {
    say('');
    throw new Unanswered();
  }
  awaited = undefined;
  return line.value.trim();
}

class Unanswered extends Error {}

export function releaseKeyboard(): void {
  terminal?.destroy();
}

/** There is one keyboard, and a server may ask several things at once. */
function inTurn(server: string, message: string, question: () => Promise<ElicitResult>): Promise<ElicitResult> {
  const answer = Promise.allSettled([lastQuestion])
    .then(() => sayFor(server, message))
    .then(question)
    .catch((error) => (error instanceof Unanswered ? CANCEL : raise(error)));
  lastQuestion = answer;
  return answer;
}

export function askToVisit({ message, url }: ElicitUrlRequest, { server, signal }: Asker): Promise<ElicitResult> {
  return inTurn(server, message, async () => {
    const link = attempt(() => new URL(url));
    if (!link?.protocol.match(/^https?:/)) {
      say('The question was cancelled, as its link is not a web address.');
      return CANCEL;
    }
    sayVerbatim(`  ${link.href}`);
    if (!(await agrees(`Open this page of ${link.host}?`, signal))) return DECLINE;
    openPage(link.href);
    return { action: 'accept' };
  });
}

/** Print the address first: there may be no browser. */
export function openPage(url: string): void {
  openBrowser(url).catch(() => say('No browser could be opened. Open the address above yourself.'));
}

async function agrees(question: string, signal: AbortSignal): Promise<boolean> {
  return /^y(es)?$/i.test(await ask(`${question} [y/N]`, signal));
}

/** The client fills in the defaults of the fields that are left out. */
function askForm({ message, requestedSchema }: ElicitFormRequest, { server, signal }: Asker): Promise<ElicitResult> {
  return inTurn(server, message, async () => {
    const fields = Object.entries(propertiesOf(requestedSchema));
    if (fields.length > 0) say('Enter takes the default, or leaves a field out. Ctrl-D cancels.');
    else if (!(await agrees('Accept?', signal))) return DECLINE;
    const answers = [];
    for (const [name, field] of fields) {
      const answer = await askField(name, fieldsOf(field), requiredOf(requestedSchema).includes(name), signal);
      if (answer !== undefined) answers.push([name, answer]);
    }
    return { action: 'accept', content: Object.fromEntries(answers) };
  });
}

/** Asks until the answer fits, since the client refuses a whole form for one field. */
async function askField(name: string, field: JsonSchema, isRequired: boolean, signal: AbortSignal): Promise<unknown> {
  const isNeeded = isRequired && field.default === undefined;
  for (;;) {
    const text = await ask(labelOf(name, field, isNeeded), signal);
    if (!text && !isNeeded) return undefined;
    const value = typedValue(text, field);
    // A schema that cannot be applied is left to the server.
    const misfit = attempt(() => validateJson(field, roundedIfBig(value)))?.errorMessage;
    if (text && !misfit) return value;
    say(`  ${text ? misfit?.replace(/^at \S+/, 'That does not fit:') : 'This one is required.'}`);
  }
}

function labelOf(name: string, field: JsonSchema, isNeeded: boolean): string {
  const choices = choicesOf(field).map(({ value, title }) => asText(value) + (title ? ` = ${asText(title)}` : ''));
  const hints = [
    field.description,
    field.type === 'boolean' && 'y/n',
    field.format,
    choices.length > 0 && `${field.type === 'array' ? 'any, with commas,' : 'one'} of ${choices.join(', ')}`,
    isNeeded && 'required',
  ]
    .filter(Boolean)
    .map(asText)
    .join('; ');
  const fallback = field.default === undefined ? '' : ` [${asText(field.default)}]`;
  return `${asText(field.title ?? name)}${hints && ` (${hints})`}${fallback}:`;
}

function choicesOf(field: JsonSchema): { value: unknown; title: unknown }[] {
  const { enum: values, enumNames, oneOf, anyOf } = isObject(field.items) ? field.items : field;
  return [
    ...itemsOf(values).map((value, at) => ({ value, title: itemsOf(enumNames)[at] })),
    ...schemasIn(oneOf ?? anyOf).flatMap((choice) =>
      'const' in choice ? { value: choice.const, title: choice.title } : [],
    ),
  ];
}

/** What is typed, with the field's type. A text that spells no such value stays text, for the check to refuse. */
function typedValue(text: string, field: JsonSchema): unknown {
  if (field.type === 'boolean') return /^(y|yes|true|n|no|false)$/i.test(text) ? /^[yt]/i.test(text) : text;
  if (field.type === 'number' || field.type === 'integer') return attempt(() => parseWithBigInts(text)) ?? text;
  const choices = choicesOf(field);
  const choose = (word: string) =>
    (choices.find(({ value }) => value === word) ?? choices.find(({ title }) => title === word))?.value ?? word;
  return field.type === 'array' ? text.split(/\s*,\s*/).map(choose) : choose(text);
}
