import { defer, EMPTY, Observable, Subject } from 'rxjs';
import { decodeMessages, encodeMessage } from 'rx-mcp';
import { connect, get, HANDSHAKE, until } from '../support/harness.js';

const ID = 1234567890123456789n;
const DIGITS = String(ID);

test("a server's request with an id beyond 2^53 is answered under that id, and can be cancelled", async () => {
  const [lines$, written, asked] = [new Subject<string>(), [], []];
  const say = (fields) => lines$.next(encodeMessage({ jsonrpc: '2.0', ...fields }));
  const send = (message) => {
    written.push(encodeMessage(message));
    if (message.method === 'initialize') say({ id: message.id, result: { protocolVersion: HANDSHAKE } });
    return EMPTY;
  };
  const open = (context) =>
    new Observable((subscriber) => {
      const incoming$ = new Subject();
      lines$.subscribe((line) => decodeMessages(line, context).forEach((each) => incoming$.next(each)));
      subscriber.next({ incoming$, send: (message) => defer(() => send(message)), close: () => EMPTY });
    });
  const sampling = ({ _meta }, { signal }) => new Promise(() => asked.push({ ..._meta, signal }));
  await get(connect({ connect: open }, { protocolVersion: HANDSHAKE, sampling }).initialize());
  for (const id of [ID, DIGITS]) say({ id, method: 'ping' });
  say({ id: ID + 1n, method: 'sampling/createMessage', params: { _meta: { progressToken: ID } } });
  say({ method: 'notifications/cancelled', params: { requestId: ID + 1n } });
  await until(() => written.length === 4 && asked[0]?.signal.aborted);
  expect(written.slice(2).map((line) => /"id":([^,]*)/.exec(line)[1])).toEqual([DIGITS, `"${DIGITS}"`]);
  expect(asked[0].progressToken).toBe(ID);
});
