import { toAsyncIterable } from 'rx-mcp';
import { concat, defer, of, range, Subject, throwError } from 'rxjs';

async function drain(iterable) {
  const seen = [];
  try {
    for await (const value of iterable) seen.push(value);
  } catch (error) {
    seen.push(error.message);
  }
  return seen;
}

describe('toAsyncIterable', () => {
  it('subscribes for each loop, and not before', async () => {
    let subscriptions = 0;
    const iterable = toAsyncIterable(defer(() => of(++subscriptions, undefined)));
    expect(subscriptions).toBe(0);
    expect([await drain(iterable), await drain(iterable)]).toEqual([
      [1, undefined],
      [2, undefined],
    ]);
  });

  it('gives the buffered values before an error', async () => {
    expect(
      await drain(
        toAsyncIterable(
          concat(
            of(1, 2),
            throwError(() => new Error('Broken')),
          ),
        ),
      ),
    ).toEqual([1, 2, 'Broken']);
  });

  it('fails a loop that falls behind, or drops the oldest', async () => {
    expect(await drain(toAsyncIterable(range(1, 1e9), { bufferSize: 2 }))).toEqual([
      1,
      2,
      expect.stringContaining('bufferSize'),
    ]);
    expect(await drain(toAsyncIterable(range(1, 5), { bufferSize: 2, overflow: 'drop-oldest' }))).toEqual([4, 5]);
  });

  it('unsubscribes when the loop ends, and releases a reader that waits', async () => {
    const source = new Subject();
    const iterator = toAsyncIterable(source)[Symbol.asyncIterator]();
    const [first, second] = [iterator.next(), iterator.next()];
    source.next('a');
    await iterator.return();
    expect([await first, await second, source.observed]).toEqual([{ done: false, value: 'a' }, { done: true }, false]);
  });

  it.each([{ bufferSize: 0 }, { overflow: 'drop' }])('refuses %j', (options) => {
    expect(() => toAsyncIterable(of(1), options)).toThrow(`${Object.keys(options)[0]} must be`);
  });
});
