// Which secrets a client holds cannot be chosen through its API, so these use the class directly.
import fc from 'fast-check';
import { BLOT, Secrets } from '../../src/support/secrets.js';

const secret = fc.string({ unit: 'grapheme', minLength: 6, maxLength: 30 });
const many = (count) => Array.from({ length: count }, (_, at) => `Bearer user-${at}-token`);

test.each([0, 500])('no spelling of a secret is left, among %d others', (others) => {
  const property = fc.property(fc.array(secret, { minLength: 1 }), (values) => {
    const secrets = new Secrets();
    secrets.hold([...many(others), ...values]);
    const spellings = values.flatMap((value) => [
      value,
      JSON.stringify(value).slice(1, -1),
      encodeURIComponent(value),
      new URLSearchParams({ a: value }).toString().slice(2),
    ]);
    expect(secrets.redact(spellings.join('\0')).replaceAll(BLOT, '')).toMatch(/^\0*$/);

    const elsewhere = new Secrets(secrets.foundIn(JSON.stringify({ text: values[0] })));
    expect(elsewhere.redact(values[0])).toBe(BLOT);
  });
  fc.assert(property, { seed: 4, numRuns: 50 });
});

test('secrets that overlap, or hold each other, become one blot', () => {
  const secrets = new Secrets(['abcdefgh', 'efghijkl', 'Bearer abcdefgh']);
  expect(secrets.redact('1 abcdefghijkl 2 Bearer abcdefgh 3')).toBe(`1 ${BLOT} 2 ${BLOT} 3`);
});

test('a secret is hidden while anyone holds it, and forgotten long after', () => {
  const secrets = new Secrets(many(100));
  const [release, releaseToo] = [secrets.hold(['held-token']), secrets.hold(['held-token'])];
  release();
  many(3000).forEach((value) => secrets.add(value));
  expect(secrets.redact('held-token')).toBe(BLOT);
  releaseToo();
  many(3000).forEach((value) => secrets.add(value));
  expect(secrets.redact('held-token, Bearer user-0-token, Bearer user-2999-token')).toBe(
    `held-token, ${BLOT}, ${BLOT}`,
  );
});
