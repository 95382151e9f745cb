import { of } from 'rxjs';
import * as providers from 'rx-mcp/providers';

const ending = (suffix) => Object.entries(providers).filter(([name]) => name.endsWith(suffix));
const naming = (name) => expect.objectContaining({ kind: 'config', message: expect.stringMatching(`^${name} must`) });

it.each(ending('Tools'))('%s names a wrong list', (_, convert) => {
  for (const tools of [undefined, { tools: [] }, [null], ['echo']])
    expect(() => convert(tools)).toThrow(naming('tools'));
});

it.each(ending('Call'))('%s names a missing call', (_, convert) => {
  expect(() => convert(undefined, [])).toThrow(naming('call'));
});

it.each(ending('Result'))('%s names a missing call, and a result that is none', (_, convert) => {
  expect(() => convert(undefined, { content: [] })).toThrow(naming('call'));
  for (const result of [undefined, 'text', { content: 'text' }, Promise.resolve(), of({ content: [] })])
    expect(() => convert({ id: '1' }, result)).toThrow(naming('result'));
});
