// Providers disagree on how a token request is to be written. These are the ways that are safe to try.
import { isPassing, textOf, type Answer } from '../exchange.js';
import type { TokenForm } from '../store/records.js';

type Aspect = keyof TokenForm;

/** The values that each aspect may have, the likeliest first. */
export type Choices = { [Name in Aspect]: TokenForm[Name][] };

const WORDS: Record<Aspect, RegExp> = { client: /client/i, scope: /scope/i, resource: /target|resource|audience/i };
const ASPECTS = Object.keys(WORDS) as Aspect[];

/** Those that name the resource come first, unless `known`, which has worked before, does not. */
export function formsOf(choices: Choices, known?: TokenForm): TokenForm[] {
  const forms = choices.resource.flatMap((resource) =>
    choices.scope.flatMap((scope) => choices.client.map((client) => ({ client, scope, resource }))),
  );
  const distance = (form: TokenForm) => ASPECTS.filter((aspect) => known && form[aspect] !== known[aspect]).length;
  return forms.sort((one, other) => distance(one) - distance(other));
}

/** What a refusal speaks of. */
export function aspectsNamedIn({ error, error_description: description, message }: Answer['fields']): Aspect[] {
  const words = [error, description, message].map(textOf).join(' ');
  return ASPECTS.filter((aspect) => WORDS[aspect].test(words));
}

/** Those of `forms` that `answer` leaves a chance: they differ from the refused one in what it may object to. */
export function formsLeft(forms: TokenForm[], refused: TokenForm, answer: Answer, isRefresh: boolean): TokenForm[] {
  const suspects = [...aspectsNamedIn(answer.fields), ...suspectsOf(answer, isRefresh)];
  const left = forms.filter((form) => suspects.some((aspect) => form[aspect] !== refused[aspect]));
  return isPassing(answer.status) ? [] : left;
}

/** Codes are picked freely, so few of them rule anything out. */
function suspectsOf({ status, fields }: Answer, isRefresh: boolean): Aspect[] {
  const code = textOf(fields.error);
  if (status === 401 || code === 'invalid_client') return ['client'];
  if (!code) return status === 400 || status === 422 ? ASPECTS : [];
  if (!/grant|token|code/.test(code)) return ASPECTS;
  // The grant itself is probably dead. Where the price of believing that is a login, naming scopes is worth a try.
  return isRefresh ? ['scope'] : [];
}
