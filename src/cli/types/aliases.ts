import type { JsonSchema } from '../../index.js';
import { remembered } from '../../support/objects.js';
import { typeName } from './source-text.js';

const DEFINITION = /^#\/(\$defs|definitions)\/[^/]+$/;
const LEAVES_DEFINITIONS = /"\$ref":"(?!#\/(\$defs|definitions)\/)/;

/** The named types that the `$ref`s of all schemas have become. */
export class Aliases {
  /** By the JSON that gives a `$ref` its meaning, the name of each. */
  readonly #byContext = new Map<string, Map<string, string>>();
  readonly #uses = new Map<string, number>([['Tools', 1]]);
  readonly #undeclared: (() => string)[] = [];

  /**
   * Gives the function that names the `$ref`s of one schema. Servers often repeat their definitions in every tool, and
   * such tools share their aliases. `owner` goes into the names of what is no definition.
   */
  namer(root: JsonSchema, owner: string): (ref: string, declare: (name: string) => string) => string {
    const definitions = JSON.stringify([root.$defs, root.definitions]);
    const namesIn = (context: string) => remembered(this.#byContext, context, () => new Map());
    const ofRoot = namesIn(JSON.stringify(root));
    const ofDefinitions = LEAVES_DEFINITIONS.test(definitions) ? ofRoot : namesIn(definitions);
    return (ref, declare) => {
      const isDefinition = DEFINITION.test(ref);
      return remembered(isDefinition ? ofDefinitions : ofRoot, ref, () => {
        const stem = typeName(`${isDefinition ? '' : owner} ${ref.split('/').at(-1)}`);
        const use = (this.#uses.get(stem) ?? 0) + 1;
        // No stem has an underscore.
        const name = use === 1 ? stem : `${stem}_${use}`;
        this.#uses.set(stem, use);
        this.#undeclared.push(() => declare(name));
        return name;
      });
    };
  }

  /** They are written last, one after the other, so that a long chain of references takes no deep stack. */
  declarations(): string[] {
    // The list grows meanwhile, since a declaration may name more.
    return Array.from(this.#undeclared, (declare) => declare());
  }
}
