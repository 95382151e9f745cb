import { titleOf, type Definition } from '../providers/definition.js';
import { filterFields, type JsonObject } from '../support/objects.js';
import type { SourceTool } from './options.js';

/** What an application needs to decide about a tool, and a model does not read. It is plain JSON. */
export function metadataOf({ tool }: Definition): JsonObject {
  const { name, originalName = name, server, annotations, _meta } = tool as SourceTool;
  const fields = { title: titleOf(tool), annotations, _meta, server, originalName };
  return filterFields(fields, (value) => value !== undefined);
}
