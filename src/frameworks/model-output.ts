import { amend, McpError } from '../protocol/errors.js';
import type { CallToolResult } from '../protocol/types.js';
import { titleOf } from '../providers/definition.js';
import { detailsOf } from '../providers/error-details.js';
import { ANTHROPIC_MEDIA, NO_MEDIA } from '../providers/media.js';
import { partsOf, textIn, textPart, type ResultPart } from '../providers/result-parts.js';
import { fieldsOf, filterFields, messageOf, snapshot, type JsonObject } from '../support/objects.js';
import type { SourceTool } from './options.js';

/** What an adapter's model reads of results and errors. */
export class ModelOutput {
  constructor(
    private readonly mostChars: number,
    private readonly hasMedia = true,
  ) {}

  /** A framework may be talking to any provider, so media keep to the tightest limits on size. */
  partsOf(result: CallToolResult): ResultPart[] {
    return this.cut(partsOf(result, this.hasMedia ? ANTHROPIC_MEDIA : NO_MEDIA));
  }

  /** Frameworks know that a tool has failed only if it throws. */
  throwIfFailed(result: CallToolResult): CallToolResult {
    if (result.isError) throw new Error(textIn(this.cut(partsOf(result, NO_MEDIA))), { cause: result });
    return result;
  }

  /** Frameworks hand an error's message to the model as it is. If that has to change, the original is the `cause`. */
  readable(cause: unknown): unknown {
    const { reason, delivery } = fieldsOf(cause);
    const warning = reason === 'aborted' && delivery === 'unknown' ? '. The tool may have run' : '';
    const message = textIn(this.cut([messageOf(cause) + warning, ...detailsOf(cause)].map(textPart)));
    if (message === messageOf(cause)) return cause;
    return cause instanceof McpError ? amend(cause, { message, cause }) : new Error(message, { cause });
  }

  private cut(parts: ResultPart[]): ResultPart[] {
    if (this.mostChars === Infinity) return parts;
    const total = textIn(parts).length;
    if (total <= this.mostChars) return parts;
    let room = this.mostChars;
    const kept = parts.flatMap((part) => {
      if (part.type !== 'text') return [part];
      const text = part.text.slice(0, Math.max(room, 0)).replace(/[\ud800-\udbff]$/, '');
      room -= part.text.length + '\n'.length;
      return text.trim() ? [textPart(text)] : [];
    });
    const shown = textIn(kept).length;
    const notice = `[Cut here: only the first ${shown} of ${total} characters are shown. The rest needs a narrower request.]`;
    return [...kept, textPart(notice)];
  }
}

/** What an application needs to decide about a tool, and a model does not read. It is plain JSON. */
export function metadataOf(tool: SourceTool): JsonObject {
  const { name, originalName = name, server, annotations, _meta } = tool;
  const fields = { title: titleOf(tool), annotations, _meta, server, originalName };
  return snapshot(filterFields(fields, (value) => value !== undefined));
}
