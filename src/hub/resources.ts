import { catchError, forkJoin, map, of, type Observable } from 'rxjs';
import { RESOURCE_REQUEST } from '../client/rules.js';
import { checkValue } from '../protocol/check-options.js';
import { refusal } from '../protocol/errors.js';
import type { ResourceTemplate } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import { matches } from '../support/matching.js';
import { excerpt } from '../support/objects.js';
import { withoutCredentials } from '../support/secrets.js';
import type { Catalogue } from './catalogue.js';
import type { HostedServer } from './hosted-server.js';
import type { Servers } from './servers.js';
import type { FromServer } from './types.js';

type Templates = FromServer<ResourceTemplate>[];

/** The templates of the servers that work, asked for in the caller's name. One that has none, or fails, adds none. */
export async function templatesOf({ caller }: Call, servers: Servers): Promise<Templates> {
  const ask = ({ name, current }: HostedServer): Observable<Templates> => {
    if (!current?.isAtHand('resources') || (current.isAsleep && !current.mayOffer('resources'))) return of([]);
    return current.client.listResourceTemplates({ context: caller.context.given }).pipe(
      map(({ resourceTemplates }) => resourceTemplates.map((template) => ({ ...template, server: name }))),
      catchError(() => of([])),
    );
  };
  return (await caller.wait(forkJoin([of([]), ...servers.all.map(ask)]))).flat();
}

/** URIs are not renamed, so a resource's server is the one named, or else the only one that lists or templates it. */
export async function serverOfResource(call: Call, servers: Servers, resources: Catalogue<'resources'>) {
  checkValue('the request', call.params, RESOURCE_REQUEST);
  const { uri, server } = call.params as { uri: string; server?: string };
  if (server !== undefined) return servers.get(server);
  const fits = ({ uriTemplate }: ResourceTemplate) => matches(uriTemplate.replace(/\{[^}]*\}/g, '*'), uri);
  const { items } = await resources.view({ ...call, options: { context: call.options.context } });
  const listed = items.filter((resource) => resource.uri === uri);
  const offers = listed.length > 0 ? listed : (await templatesOf(call, servers)).filter(fits);
  const [only, ...others] = new Set(offers.map((offer) => offer.server));
  if (only !== undefined && others.length === 0) return servers.get(only);
  const shown = excerpt(withoutCredentials(uri), 120);
  const advice = 'Say which to ask, with { uri, server }';
  if (only === undefined) throw refusal('unknown-resource', `No server offers ${shown}`, advice);
  throw refusal('ambiguous-resource', `The servers ${[only, ...others].join(', ')} all offer ${shown}`, advice);
}
