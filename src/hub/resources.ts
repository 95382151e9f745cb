import { catchError, concatMap, defer, forkJoin, map, of, type Observable } from 'rxjs';
import type { ResourceTemplate } from '../protocol/types/index.js';
import { badOption } from '../protocol/check-options.js';
import { excerpt } from '../support/objects.js';
import { isConnected, type Catalogue } from './catalogue.js';
import type { Member } from './member.js';
import { refusal, type Roster } from './roster.js';
import { clientOf } from './router.js';
import { matches } from './selection.js';
import type { FromServer } from './types.js';

/** The templates of the connected servers. One that has none, or fails, adds none. */
export function templatesOf(roster: Roster): Observable<FromServer<ResourceTemplate>[]> {
  const lists = roster.members.filter(isConnected).map((member) =>
    clientOf(member)
      .listResourceTemplates()
      .pipe(
        map(({ resourceTemplates }) => resourceTemplates.map((template) => ({ ...template, server: member.name }))),
        catchError(() => of([])),
      ),
  );
  return forkJoin([of([]), ...lists]).pipe(map((shares) => shares.flat()));
}

/** URIs are not renamed, so a resource's server is the one named, or else the only one that lists or templates it. */
export function serverOfResource(
  roster: Roster,
  resources: Catalogue<'resources'>,
  request: { uri: string; server?: string },
): Observable<Member> {
  return defer(() => {
    if (typeof request?.uri !== 'string') throw badOption('the request', "an object such as { uri: 'file:///a.txt' }");
    const { uri, server } = request;
    if (server !== undefined) return of(roster.get(server));
    const fits = ({ uriTemplate }: ResourceTemplate) => matches(uriTemplate.replace(/\{[^}]*\}/g, '*'), uri);
    return resources.ready().pipe(
      map(() => resources.current().filter((resource) => resource.uri === uri)),
      concatMap((listed): Observable<{ server: string }[]> =>
        listed.length > 0 ? of(listed) : templatesOf(roster).pipe(map((templates) => templates.filter(fits))),
      ),
      map((offers) => {
        const [only, ...others] = new Set(offers.map((offer) => offer.server));
        if (only !== undefined && others.length === 0) return roster.get(only);
        const who = only === undefined ? 'No server offers' : `The servers ${[only, ...others].join(', ')} all offer`;
        throw refusal(`${who} ${excerpt(uri, 120)}. Say which to ask, with { uri, server }.`);
      }),
    );
  });
}
