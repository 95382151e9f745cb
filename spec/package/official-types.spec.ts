import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { compile, OPTIONS, problemsIn } from './typescript.js';

/** Our name, then version 2's and version 1's where they differ. */
const TYPES =
  `Tool CallToolResult ListToolsResult ContentBlock Resource ResourceTemplate:ResourceTemplateType:ResourceTemplate
  ListResourcesResult ListResourceTemplatesResult ReadResourceResult Prompt ListPromptsResult GetPromptResult CompleteResult
  Implementation Root ElicitResult CreateMessageResult:CreateMessageResultWithTools CreateMessageRequest:CreateMessageRequestParams
  ElicitFormRequest:ElicitRequestFormParams CallToolRequest:CallToolRequestParams GetPromptRequest:GetPromptRequestParams
  ReadResourceRequest:ReadResourceRequestParams CompleteRequest:CompleteRequestParams ServerCapabilities ClientCapabilities
  InitializeResult Progress`.split(/\s+/);
/** Version 1 has only objects as structured content. */
const WIDER_THAN_ONE = ['CallToolResult', 'CreateMessageResult', 'CreateMessageRequest'];

test("protocol types, transports and providers pass to and from the official SDK's without a cast", () => {
  const assignments = TYPES.flatMap((names) => {
    const [ours, two = ours, one = two] = names.split(':');
    return [
      `some<Ours.${ours}>() satisfies Two.${two}; some<Two.${two}>() satisfies Ours.${ours};`,
      `some<One.${one}>() satisfies Ours.${ours};`,
      WIDER_THAN_ONE.includes(ours) ? '' : `some<Ours.${ours}>() satisfies One.${one};`,
    ];
  });
  // Inside the package, so that `rx-mcp` resolves to its build.
  const file = 'results/official-types.mts';
  mkdirSync('results', { recursive: true });
  writeFileSync(
    file,
    `import type * as Ours from 'rx-mcp';
    import { appOf } from 'rx-mcp/apps';
    import type { McpHub } from 'rx-mcp/hub';
    import { fromSdkAuth, fromSdkTransport } from 'rx-mcp/sdk';
    import { searchable } from 'rx-mcp/search';
    import { serve } from 'rx-mcp/server';
    import type * as Two from '@modelcontextprotocol/client';
    import type * as One from '@modelcontextprotocol/sdk/types.js';
    import type { OAuthClientProvider } from '@modelcontextprotocol/sdk/client/auth.js';
    import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
    declare function some<Type>(): Type;
    fromSdkTransport(some<() => Transport | Two.Transport>());
    fromSdkAuth(some<OAuthClientProvider | Two.OAuthClientProvider>());
    serve(some<McpHub<{ add: { arguments: { a: number } } }>>()).transport() satisfies Transport & Two.Transport;
    serve(searchable(some<McpHub>()));
    appOf(some<McpHub<{ add: { arguments: { a: number } } }>>(), 'add');
    appOf(searchable(some<McpHub>()), 'add');
    ${assignments.join('\n')}`,
  );
  const problems = problemsIn(compile([file], { ...OPTIONS.node16, types: ['node'] }));
  rmSync(file);
  expect(problems).toEqual([]);
});
