import { McpAsyncClient, McpClient } from 'rx-mcp';
import { clientBuilder } from '../../src/builder/mcp-client.js';

const optionsOf = (configure) => configure(clientBuilder((options) => options)).build();
const SERVER = { command: 'never-started' };

describe('the builder', () => {
  it.each([
    ...[
      'requestTimeout',
      'initializationTimeout',
      'heartbeatInterval',
      'maxMessageBytes',
      'clientInfo',
      'capabilities',
    ],
    ...['protocolVersion', 'reconnect', 'retry', 'auth', 'fetch', 'sampling', 'elicitation', 'urlElicitation'],
    ...[
      'applyElicitationDefaults',
      'jsonSchemaValidator',
      'enableCallToolSchemaCaching',
      'negotiation',
      'state',
      'policy',
    ],
  ])('sets %s, and the last value holds', (name) => {
    expect(optionsOf((builder) => builder[name]('first')[name]('last'))).toEqual({ [name]: 'last' });
  });

  it.each(['roots', 'interceptors'])('collects %s from values and arrays', (name) => {
    expect(optionsOf((builder) => builder[name](1, 2)[name]([3]))).toEqual({ [name]: [1, 2, 3] });
  });

  it.each(['toolsChange', 'resourcesChange', 'resourcesUpdate', 'promptsChange'])('collects %s consumers', (kind) => {
    const name = `${kind}Consumer`;
    expect(optionsOf((builder) => builder[name](1)[name](2))).toEqual({ [name]: [1, 2] });
  });

  it.each(['logging', 'progress', 'elicitationComplete'])('collects %s consumers, also from an array', (kind) => {
    const name = `${kind}Consumer`;
    expect(optionsOf((builder) => builder[name](1)[`${name}s`]([2, 3]))).toEqual({ [name]: [1, 2, 3] });
  });

  it('builds clients that share nothing, and that declare what their handlers offer', () => {
    const builder = McpClient.async(SERVER).roots({ uri: 'file:///a' });
    const first = builder.build();
    const second = builder
      .roots({ uri: 'file:///b' })
      .sampling(() => ({}))
      .build();
    expect(first).toBeInstanceOf(McpAsyncClient);
    expect([first.getRoots().length, second.getRoots().length]).toEqual([1, 2]);
    expect(first.getClientCapabilities()).toEqual({ roots: { listChanged: true } });
    expect(second.getClientCapabilities()).toEqual({ roots: { listChanged: true }, sampling: {} });
  });

  it.each(['requestTimeout', 'protocolVersion', 'sampling', 'interceptors', 'loggingConsumer', 'jsonSchemaValidator'])(
    'names %s when its value is wrong',
    (name) => {
      expect(() => McpClient.async(SERVER)[name]('wrong').build()).toThrow(`${name} must be`);
    },
  );
});
