import type { Described, Extensible, Role } from './common.js';

export interface Annotations {
  audience?: Role[];
  priority?: number;
  lastModified?: string;
}

interface Annotated extends Extensible {
  annotations?: Annotations;
}

export interface TextContent extends Annotated {
  type: 'text';
  text: string;
}

export interface ImageContent extends Annotated {
  type: 'image';
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface AudioContent extends Annotated {
  type: 'audio';
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface Resource extends Described, Annotated {
  uri: string;
  mimeType?: string;
  size?: number;
}

export interface ResourceLink extends Resource {
  type: 'resource_link';
}

/** Has either `text` or a base64 `blob`. */
export type ResourceContents = Extensible & { uri: string; mimeType?: string } & (
    { text: string; blob?: undefined } | { blob: string; text?: undefined }
  );

export interface EmbeddedResource extends Annotated {
  type: 'resource';
  resource: ResourceContents;
}

/** A block of a type that is not listed here is handed over as it came. */
export type ContentBlock = TextContent | ImageContent | AudioContent | ResourceLink | EmbeddedResource;
