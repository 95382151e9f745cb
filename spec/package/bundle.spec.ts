import { bundle, ENTRIES } from '../bench/size.mjs';

test('the browser bundle is at most 0.80 of the official client, and leaves the other entries out', async () => {
  const { bytes, code } = await bundle(ENTRIES['rx-mcp']);
  expect(bytes).toBeLessThanOrEqual(0.8 * (await bundle(ENTRIES['client 2.x'])).bytes);
  expect(code).not.toMatch(/skills\/list|events\/poll|code_verifier|mcpServers|["']node:/);
});
