import { amend, protocolError, type McpError } from '../../protocol/errors.js';
import type { CallToolResult } from '../../protocol/types.js';
import { messageOf } from '../../support/objects.js';

type Issue = {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
};
type Checked<Output> = { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** What zod, Valibot, ArkType and others have in common: https://standardschema.dev */
export interface StandardSchema<Output = unknown> {
  readonly '~standard': { readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>> };
}

export async function parseOutput(schema: StandardSchema, result: CallToolResult): Promise<CallToolResult> {
  let checked: Checked<unknown>;
  try {
    checked = await schema['~standard'].validate(result.structuredContent);
  } catch (error) {
    checked = { issues: [{ message: messageOf(error) }] };
  }
  if (!checked.issues) return { ...result, structuredContent: checked.value };
  const describe = ({ path = [], message }: Issue) =>
    [path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.'), message]
      .filter(Boolean)
      .join(': ');
  throw misfit('the given outputSchema', checked.issues.slice(0, 3).map(describe).join('; '), result);
}

/** The tool has run, so the error carries its result. */
export function misfit(schemaName: string, reason: string, result: CallToolResult): McpError {
  const message = `structuredContent does not fit ${schemaName}: ${reason.replace(/\.$/, '')}`;
  return amend(protocolError(message, result), { reason: 'bad-output', advice: "The result is in the error's data" });
}
