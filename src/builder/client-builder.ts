import type { ConsumerOptions, McpClientOptions } from '../client/options.js';
import type { Root } from '../protocol/types/index.js';

/** `never` for an option that this client does not take. */
type Given<Options, Name extends keyof McpClientOptions> = NonNullable<Options[Name & keyof Options]>;
type Item<List> = List extends readonly (infer Each)[] ? Each : never;
/** The one function of an option that takes one or several. */
type One<Options extends ConsumerOptions, Name extends keyof ConsumerOptions> = Exclude<
  Given<Options, Name>,
  readonly unknown[]
>;

/** Collects a client's options under the names that the Java SDK's builders use. Each method sets the option of its name. */
export class ClientBuilder<Client, Options extends McpClientOptions> {
  readonly #create: (options: Options) => Client;
  readonly #options: Record<string, unknown> = {};

  /** @internal */
  constructor(create: (options: Options) => Client) {
    this.#create = create;
  }

  build(): Client {
    return this.#create({ ...this.#options } as unknown as Options);
  }

  requestTimeout(ms: number): this {
    return this.#set('requestTimeout', ms);
  }

  initializationTimeout(ms: number): this {
    return this.#set('initializationTimeout', ms);
  }

  heartbeatInterval(ms: number): this {
    return this.#set('heartbeatInterval', ms);
  }

  maxMessageBytes(bytes: number): this {
    return this.#set('maxMessageBytes', bytes);
  }

  clientInfo(info: Given<Options, 'clientInfo'>): this {
    return this.#set('clientInfo', info);
  }

  capabilities(capabilities: Given<Options, 'capabilities'>): this {
    return this.#set('capabilities', capabilities);
  }

  protocolVersion(version: Given<Options, 'protocolVersion'>): this {
    return this.#set('protocolVersion', version);
  }

  negotiation(order: Given<Options, 'negotiation'>): this {
    return this.#set('negotiation', order);
  }

  state(saved: Options['state']): this {
    return this.#set('state', saved);
  }

  policy(policy: Given<Options, 'policy'>): this {
    return this.#set('policy', policy);
  }

  reconnect(policy: Given<Options, 'reconnect'>): this {
    return this.#set('reconnect', policy);
  }

  retry(policy: Given<Options, 'retry'>): this {
    return this.#set('retry', policy);
  }

  auth(provider: Given<Options, 'auth'>): this {
    return this.#set('auth', provider);
  }

  fetch(fetch: Given<Options, 'fetch'>): this {
    return this.#set('fetch', fetch);
  }

  sampling(handler: Given<Options, 'sampling'>): this {
    return this.#set('sampling', handler);
  }

  elicitation(handler: Given<Options, 'elicitation'>): this {
    return this.#set('elicitation', handler);
  }

  urlElicitation(handler: Given<Options, 'urlElicitation'>): this {
    return this.#set('urlElicitation', handler);
  }

  applyElicitationDefaults(enabled: boolean): this {
    return this.#set('applyElicitationDefaults', enabled);
  }

  jsonSchemaValidator(validator: Given<Options, 'jsonSchemaValidator'>): this {
    return this.#set('jsonSchemaValidator', validator);
  }

  enableCallToolSchemaCaching(enabled: boolean): this {
    return this.#set('enableCallToolSchemaCaching', enabled);
  }

  roots(...roots: (Root | readonly Root[])[]): this {
    return this.#add('roots', roots.flat());
  }

  interceptors(...interceptors: (Given<Options, 'interceptors'> | Item<Given<Options, 'interceptors'>>)[]): this {
    return this.#add('interceptors', interceptors.flat());
  }

  toolsChangeConsumer(consumer: One<Options, 'toolsChangeConsumer'>): this {
    return this.#add('toolsChangeConsumer', [consumer]);
  }

  resourcesChangeConsumer(consumer: One<Options, 'resourcesChangeConsumer'>): this {
    return this.#add('resourcesChangeConsumer', [consumer]);
  }

  resourcesUpdateConsumer(consumer: One<Options, 'resourcesUpdateConsumer'>): this {
    return this.#add('resourcesUpdateConsumer', [consumer]);
  }

  promptsChangeConsumer(consumer: One<Options, 'promptsChangeConsumer'>): this {
    return this.#add('promptsChangeConsumer', [consumer]);
  }

  loggingConsumer(consumer: One<Options, 'loggingConsumer'>): this {
    return this.#add('loggingConsumer', [consumer]);
  }

  loggingConsumers(consumers: readonly One<Options, 'loggingConsumer'>[]): this {
    return this.#add('loggingConsumer', consumers);
  }

  progressConsumer(consumer: One<Options, 'progressConsumer'>): this {
    return this.#add('progressConsumer', [consumer]);
  }

  progressConsumers(consumers: readonly One<Options, 'progressConsumer'>[]): this {
    return this.#add('progressConsumer', consumers);
  }

  elicitationCompleteConsumer(consumer: One<Options, 'elicitationCompleteConsumer'>): this {
    return this.#add('elicitationCompleteConsumer', [consumer]);
  }

  elicitationCompleteConsumers(consumers: readonly One<Options, 'elicitationCompleteConsumer'>[]): this {
    return this.#add('elicitationCompleteConsumer', consumers);
  }

  #set(name: keyof McpClientOptions, value: unknown): this {
    this.#options[name] = value;
    return this;
  }

  #add(name: keyof McpClientOptions, values: readonly unknown[]): this {
    return this.#set(name, [...((this.#options[name] as unknown[] | undefined) ?? []), ...[values].flat()]);
  }
}
