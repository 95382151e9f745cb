import type { Portable } from '../../auth/portable.js';
import type { HandlerContext } from '../../session/options.js';
import { remembered } from '../../support/objects.js';
import type { AuthProvider } from '../../transport/http/auth-provider.js';
import type { Part, Role } from '../messages.js';
import type { Invoker } from './invoker.js';

/** Puts together what `Crossing` took apart, with a stand-in for each function. One number gives one object. */
export class Assembler {
  /** Set by whoever expects a provider, since its code loads on demand. */
  makeProvider!: (recipe: Portable) => AuthProvider;
  private readonly standIns = new Map<number, unknown>();
  private readonly providers = new Map<number, AuthProvider>();

  constructor(private readonly invoker: Invoker) {}

  assemble<Value>(part: Part): Value {
    return this.valueOf(part) as Value;
  }

  private valueOf(part: Part): unknown {
    if ('data' in part) return part.data;
    if ('items' in part) return part.items.map((item) => this.valueOf(item));
    if ('fields' in part) return Object.fromEntries(part.fields.map(([name, field]) => [name, this.valueOf(field)]));
    if ('role' in part) return remembered(this.standIns, part.callback, () => this.standIn(part.role, part.callback));
    const { provider, recipe, token } = part;
    return remembered(this.providers, provider, () =>
      this.makeProvider(token ? { factory: 'bearer', value: this.valueOf(token) } : recipe),
    );
  }

  private standIn(role: Role, callback: number): unknown {
    const { invoker } = this;
    switch (role) {
      case 'handler':
      case 'approve':
        return (value: unknown, { signal, ...about }: HandlerContext) => invoker.ask(callback, value, about);
      case 'consumer':
        return (value: unknown) => invoker.notify(callback, value);
      case 'filter':
      case 'allowUrl':
        return (value: unknown) => invoker.lookUp(callback, value);
      case 'clientOptions':
        return (server: string) => this.valueOf(invoker.lookUp(callback, server) as Part);
      case 'headers':
      case 'token':
        return ({ context, ...request }: { context?: unknown }) => invoker.lookUp(callback, request, context);
    }
  }
}
