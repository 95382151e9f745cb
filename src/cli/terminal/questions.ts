import { openBrowser } from '../../auth/login/platform.js';
import type { HubOptions } from '../../hub/index.js';
import type { ElicitFormRequest, ElicitResult, ElicitUrlRequest, HandlerContext } from '../../index.js';
import { noop } from '../../support/objects.js';
import { fillIn } from './form.js';
import { ask, hasKeyboard, Unanswered } from './keyboard.js';
import { say, sayFor, sayVerbatim } from './stderr.js';

type Asker = Pick<HandlerContext, 'server' | 'signal'>;

const DECLINE: ElicitResult = { action: 'decline' };

let lastQuestion: Promise<unknown> = Promise.resolve();

/** Without a terminal there are none, so no server takes the command for one that can ask. */
export function questionHandlers(): HubOptions {
  return hasKeyboard() ? { elicitation: askForm, urlElicitation: askToVisit } : {};
}

function askForm({ message, requestedSchema }: ElicitFormRequest, asker: Asker): Promise<ElicitResult> {
  return inTurn(async () => {
    sayFor(asker.server, message);
    if (Object.keys(requestedSchema.properties ?? {}).length === 0)
      return (await agrees('Accept?', asker)) ? { action: 'accept', content: {} } : DECLINE;
    say('Enter takes the default, or leaves a field out. Ctrl-D cancels.');
    return { action: 'accept', content: await fillIn(requestedSchema, asker.signal) };
  });
}

export function askToVisit({ message, url }: ElicitUrlRequest, asker: Asker): Promise<ElicitResult> {
  return inTurn(async () => {
    sayFor(asker.server, message);
    const link = URL.canParse(url) ? new URL(url) : undefined;
    if (link?.protocol !== 'https:' && link?.protocol !== 'http:') {
      say('The question was cancelled, as its link is not a web address.');
      return { action: 'cancel' };
    }
    sayVerbatim(`  ${link.href}`);
    if (!(await agrees(`Open this page of ${link.host}?`, asker))) return DECLINE;
    openPage(link.href);
    return { action: 'accept' };
  });
}

/** Print the address first: there may be no browser. */
export function openPage(url: string): void {
  openBrowser(url).catch(() => say('No browser could be opened. Open the address above yourself.'));
}

async function agrees(question: string, { signal }: Asker): Promise<boolean> {
  return /^y(es)?$/i.test(await ask(`${question} [y/N]`, signal));
}

/** There is one keyboard, and a server may ask several things at once. */
function inTurn(question: () => Promise<ElicitResult>): Promise<ElicitResult> {
  const answer = lastQuestion.then(question).catch((error: unknown): ElicitResult => {
    if (error instanceof Unanswered) return { action: 'cancel' };
    throw error;
  });
  lastQuestion = answer.catch(noop);
  return answer;
}
