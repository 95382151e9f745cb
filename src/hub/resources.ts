import { catchError, concatMap, forkJoin, map, of, type Observable } from 'rxjs';
import { badOption } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import type { ResourceTemplate } from '../protocol/types/index.js';
import { excerpt } from '../support/objects.js';
import type { Catalogue } from './catalogue.js';
import type { HostedServer } from './hosted-server.js';
import { matches } from '../support/wildcard.js';
import type { Servers } from './servers.js';
import type { FromServer } from './types.js';

/** The templates of the servers that work, asked for in the subscriber's name. One that has none, or fails, adds none. */
export function templatesOf(servers: Servers, context: unknown): Observable<FromServer<ResourceTemplate>[]> {
  const lists = servers.all
    .filter(({ kept }) => kept?.isAtHand && (!kept.isAsleep || kept.mayOffer('resources')))
    .map(({ client, name }) =>
      client.listResourceTemplates({ context }).pipe(
        map(({ resourceTemplates }) => resourceTemplates.map((template) => ({ ...template, server: name }))),
        catchError(() => of([])),
      ),
    );
  return forkJoin([of([]), ...lists]).pipe(map((shares) => shares.flat()));
}

/** URIs are not renamed, so a resource's server is the one named, or else the only one that lists or templates it. */
export function serverOfResource(
  servers: Servers,
  resources: Catalogue<'resources'>,
  request: { uri: string; server?: string },
  context: unknown,
): Observable<HostedServer> {
  servers.assertOpen();
  if (typeof request?.uri !== 'string') throw badOption('the request', "an object such as { uri: 'file:///a.txt' }");
  const { uri, server } = request;
  if (server !== undefined) return of(servers.get(server));
  const fits = ({ uriTemplate }: ResourceTemplate) => matches(uriTemplate.replace(/\{[^}]*\}/g, '*'), uri);
  return resources.current({ context }).pipe(
    map((all) => all.filter((resource) => resource.uri === uri)),
    concatMap((listed): Observable<{ server: string }[]> =>
      listed.length > 0 ? of(listed) : templatesOf(servers, context).pipe(map((templates) => templates.filter(fits))),
    ),
    map((offers) => {
      const [only, ...others] = new Set(offers.map((offer) => offer.server));
      if (only !== undefined && others.length === 0) return servers.get(only);
      const who = only === undefined ? 'No server offers' : `The servers ${[only, ...others].join(', ')} all offer`;
      throw configError(`${who} ${excerpt(uri, 120)}. Say which to ask, with { uri, server }.`);
    }),
  );
}
