import type { Described, Extensible, PaginatedResult, Result } from './common.js';
import type { Annotations, Resource, ResourceContents } from './content.js';

export interface ResourceTemplate extends Described {
  uriTemplate: string;
  mimeType?: string;
  annotations?: Annotations;
}

export interface ListResourcesResult extends PaginatedResult {
  resources: Resource[];
}

export interface ListResourceTemplatesResult extends PaginatedResult {
  resourceTemplates: ResourceTemplate[];
}

export interface ReadResourceRequest extends Extensible {
  uri: string;
}

export interface ReadResourceResult extends Result {
  contents: ResourceContents[];
}
