import { FieldFault } from '../fields.js';
import type { Host } from '../hosts/host.js';
import { HOSTS } from '../hosts/table.js';
import { PLACEHOLDER, readPlaceholder } from '../placeholders.js';
import { spell, type Form } from '../references.js';
import type { Scope } from '../unexpanded.js';

/** How references are written in a file that is no host's. */
const OWN_FORMS: Form[] = [
  '${V}',
  '${V:-D}',
  '${input:V}',
  '${file:V}',
  '${folder}',
  '${/}',
  '${user.home}',
  '${CLAUDE_PLUGIN_ROOT}',
  '${extensionPath}',
];

/** The text with the host's references in place of its placeholders. Throws a `FieldFault` for one that it lacks. */
export function withReferences(text: string, field: string, host: Host | undefined, scope: Scope): string {
  return text.replace(PLACEHOLDER, (_, inside: string) => {
    const reference = readPlaceholder(inside);
    const { source, name, fallback } = reference;
    if (source === 'kept') return name;
    if (source === 'escape' && !host) return `$${name}`;
    if (source === 'envFile') throw new FieldFault(field, `holds the value of ${name} from an envFile`);
    if (source === 'input' && host === HOSTS.vscode && !scope.declared.includes(name)) {
      throw new FieldFault(field, `needs the input "${name}", which the file's "inputs" do not declare`);
    }
    const spelled = (host?.expandsIn?.test(field) ?? true) && spell(reference, host?.forms ?? OWN_FORMS);
    if (spelled) return spelled;
    const what = `${source === 'escape' ? 'text' : source} ${name}${fallback === undefined ? '' : ' with a default'}`;
    throw new FieldFault(field, `has the ${what}, which ${host?.name} has no way to say there`);
  });
}
