import { createContext, Script, type Context } from 'node:vm';

let sandbox: { context: Context; script: Script } | undefined;

/** Runs `work`, and throws if it takes too long. Nothing else can interrupt a regular expression. */
export function withTimeLimit<T>(limit: number, work: () => T): T {
  sandbox ??= { context: createContext(), script: new Script('work()') };
  const { context, script } = sandbox;
  try {
    return script.runInContext(Object.assign(context, { work }), { timeout: Math.ceil(limit) }) as T;
  } finally {
    context.work = undefined;
  }
}
