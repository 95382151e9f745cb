// The client that the conformance suite runs: `node client.mjs <server URL>`, after a build.
// It does what an application would, through the public API. The suite names the scenario in the environment.
import { firstValueFrom } from 'rxjs';
import { McpAsyncClient } from 'rx-mcp';
import { clientCredentials, enterpriseManaged, jwtBearer, oauth } from 'rx-mcp/auth';
import { SKILL_STEPS } from './skills.mjs';

const scenario = process.env.MCP_CONFORMANCE_SCENARIO ?? '';
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const url = process.argv.at(-1);

/** Some scenarios hand out credentials and do not say where they are from. An administrator would know. */
async function issuerOfCredentials() {
  const response = await fetch(new URL('/.well-known/oauth-protected-resource/mcp', url));
  return (await response.json()).authorization_servers[0];
}

const issuer = given.issuer ?? (given.client_id && (await issuerOfCredentials()));
const identity = { clientId: given.client_id, clientSecret: given.client_secret, issuer };

/** The suite's authorization servers consent at once, so following redirects is all that a browser would do. */
const login = (options) =>
  oauth({ ...identity, ...options, openUrl: (url) => fetch(url).then((response) => response.text()) });

const AUTH = {
  'auth/basic-cimd': () => login({ clientMetadataUrl: 'https://conformance-test.local/client-metadata.json' }),
  'auth/client-credentials-basic': () => clientCredentials(identity),
  'auth/client-credentials-jwt': () =>
    clientCredentials({ ...identity, privateKey: given.private_key_pem, algorithm: given.signing_algorithm }),
  'auth/wif-jwt-bearer': () => jwtBearer({ ...identity, assertion: given.valid_jwt }),
  'auth/enterprise-managed-authorization': () =>
    enterpriseManaged({
      ...identity,
      identityProvider: { issuer: given.idp_issuer, clientId: given.idp_client_id },
      identityToken: given.idp_id_token,
    }),
};

const SAMPLES = { string: 'text', number: 2, integer: 2, boolean: true, object: {}, array: [] };

function sampleArguments({ properties = {}, required = [] }) {
  return Object.fromEntries(required.map((name) => [name, SAMPLES[properties[name]?.type] ?? 'text']));
}

/** Uses each thing that the server offers, once. */
async function useEverything(client) {
  const offers = client.getServerCapabilities();
  if (offers.tools) {
    const { tools } = await firstValueFrom(client.listTools());
    const calls =
      given.toolCalls ?? tools.map((tool) => ({ name: tool.name, arguments: sampleArguments(tool.inputSchema) }));
    await Promise.all(calls.map((call) => firstValueFrom(client.callTool(call))));
  }
  if (offers.resources) {
    const { resources } = await firstValueFrom(client.listResources());
    for (const { uri } of resources) await firstValueFrom(client.readResource({ uri }));
  }
  if (offers.prompts) {
    const { prompts } = await firstValueFrom(client.listPrompts());
    for (const { name } of prompts) await firstValueFrom(client.getPrompt({ name }));
  }
}

const STEPS = {
  ...SKILL_STEPS,
  // Its server has no handler for calls.
  'json-schema-ref-no-deref': (client) => firstValueFrom(client.listTools()),
  async 'json-schema-2020-12-preservation'(client) {
    const { tools } = await firstValueFrom(client.listTools());
    const schema = tools.find(({ name }) => name === 'json_schema_2020_12_tool').inputSchema;
    await firstValueFrom(client.callTool({ name: 'json_schema_echo', arguments: { schema } }));
  },
};

const client = new McpAsyncClient(
  { url },
  {
    // The suite starts all its clients at once, which can starve a small machine.
    requestTimeout: 60_000,
    // Unpinned, the client also tries the handshake on a server that is slow to answer, which these scenarios forbid.
    protocolVersion: process.env.MCP_CONFORMANCE_PROTOCOL_VERSION === '2026-07-28' ? '2026-07-28' : undefined,
    auth: (AUTH[scenario] ?? login)(),
    roots: [{ uri: 'file:///project' }],
    sampling: () => ({ role: 'assistant', model: 'none', content: { type: 'text', text: 'Hello' } }),
    elicitation: () => ({ action: 'accept', content: {} }),
  },
);

try {
  await firstValueFrom(client.initialize());
  await (STEPS[scenario] ?? useEverything)(client);
} catch (error) {
  console.error(`${error.name} (${error.kind}): ${error.message}`);
  process.exitCode = 1;
} finally {
  await firstValueFrom(client.closeGracefully(), { defaultValue: undefined });
}
