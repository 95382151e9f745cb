import { tableOf, valueAt, valueOf } from '../tree.js';
import type { Rules } from './host.js';

/** Zed offers the tools that the agent's default profile allows. */
export const zedRules: Rules = {
  keys: ['disable_ai'],

  read(tree) {
    const chosen = valueAt(tree, ['agent', 'default_profile']);
    const name = typeof chosen === 'string' ? chosen : 'write';
    const profile = valueAt(tree, ['agent', 'profiles', name]);
    const allowsAll = valueOf(valueAt(profile, ['enable_all_context_servers'])) ?? name === 'write';
    const disabled = valueOf(tree.disable_ai) === true;
    return (server) => {
      const tools = valueAt(profile, ['context_servers', server, 'tools']);
      const named = (isOn: boolean) =>
        Object.entries(tableOf(tools)).flatMap(([tool, value]) => (valueOf(value) === isOn ? tool : []));
      return allowsAll ? { disabled, excludeTools: named(false) } : { disabled, includeTools: named(true) };
    };
  },
};
