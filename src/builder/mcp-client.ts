import { McpAsyncClient } from '../client/async-client.js';
import type { ConsumerOptions, McpClientOptions } from '../client/options.js';
import { CLIENT_RULES } from '../client/rules.js';
import type { Untyped } from '../client/tools/typed.js';
import type { McpSyncClientOptions, McpSyncServer } from '../sync/options.js';
import { McpSyncClient } from '../sync/sync-client.js';
import type { McpServer } from '../transport/server.js';

/** `never` for an option that this client does not take. */
type Given<Options, Name> = NonNullable<Options[Name & keyof Options]>;
type Item<List> = List extends readonly (infer Each)[] ? Each : never;

const LISTS = ['roots', 'interceptors'] as const;
/** The consumers that the Java SDK also takes as a list. */
const PLURALS = ['loggingConsumer', 'progressConsumer', 'elicitationCompleteConsumer'] as const;

type ArgumentsOf<Name, Value> = Name extends (typeof LISTS)[number]
  ? (Value | Item<Value>)[]
  : Name extends keyof ConsumerOptions
    ? [consumer: Exclude<Value, readonly unknown[]>]
    : [value: Name extends 'state' ? Value | null | undefined : Value];

/**
 * Collects a client's options under the names that the Java SDK's builders use. Each method sets the option of its
 * name, or adds to it if that is a list or a consumer.
 */
export type ClientBuilder<Client, Options> = { build(): Client } & {
  [Name in keyof McpClientOptions]-?: (
    ...values: ArgumentsOf<Name, Given<Options, Name>>
  ) => ClientBuilder<Client, Options>;
} & {
  [Name in (typeof PLURALS)[number] as `${Name}s`]: (
    consumers: readonly Item<Given<Options, Name>>[],
  ) => ClientBuilder<Client, Options>;
};

export function clientBuilder<Client, Options>(create: (options: Options) => Client): ClientBuilder<Client, Options> {
  const options: Record<string, unknown> = {};
  const builder: Record<string, unknown> = { build: () => create({ ...options } as Options) };
  for (const name of Object.keys(CLIENT_RULES)) {
    const collects = name.endsWith('Consumer') || LISTS.includes(name as never);
    builder[name] = (...values: unknown[]) => {
      options[name] = collects ? [options[name] ?? [], ...values].flat() : values[0];
      return builder;
    };
  }
  for (const name of PLURALS) builder[`${name}s`] = builder[name];
  return builder as ClientBuilder<Client, Options>;
}

/** Builders in the style of the Java SDK. The constructors of the clients take the same options as one object. */
export const McpClient = {
  async<Tools = Untyped>(server: McpServer): ClientBuilder<McpAsyncClient<Tools>, McpClientOptions> {
    return clientBuilder((options) => new McpAsyncClient<Tools>(server, options));
  },

  sync<Tools = Untyped>(server: McpSyncServer): ClientBuilder<McpSyncClient<Tools>, McpSyncClientOptions> {
    return clientBuilder((options) => new McpSyncClient<Tools>(server, options));
  },
};
