// A provider decodes each image and document, and refuses the whole conversation over one that it cannot take.
import { imageDimensionsFromData } from 'image-dimensions';
import { bytesOf } from '../support/bytes.js';
import { attempt } from '../support/objects.js';

export const PDF = 'application/pdf';
export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/webp', 'image/gif'] as const;

export interface Media {
  type: 'media';
  mimeType: string;
  /** Plain base64. */
  data: string;
}

/** What a provider takes in a tool's result. Sizes are in characters of base64. */
export interface MediaLimits {
  types: readonly string[];
  imageSize?: number;
  imageSide?: number;
  count?: number;
}

export const NO_MEDIA: MediaLimits = { types: [] };
/** With more than 20 images in a request, its limit on a side falls to 2,000 pixels. */
export const ANTHROPIC_MEDIA: MediaLimits = {
  types: [...IMAGE_TYPES, PDF],
  imageSize: 5 * 2 ** 20,
  imageSide: 8000,
  count: 20,
};

/** All media of one result have to fit a whole request, and Gemini's takes 20 MB. */
const RESULT_SIZE = 19_000_000;

/** Admits the media of one result, in turn. */
export class MediaGate {
  private size = 0;
  private count = 0;

  constructor(private readonly limits: MediaLimits) {}

  /** The media under the type that its bytes have, or why it cannot go. There is no reason to give if it is only the type. */
  admit(declared: string, payload: unknown): Media | string | undefined {
    const { types, imageSize = Infinity, imageSide = Infinity, count = Infinity } = this.limits;
    if (types.length === 0) return undefined;
    const binary = binaryOf(payload);
    if (!binary) return binary === undefined ? 'its data is not base64' : 'it is empty';

    const image = imageDimensionsFromData(bytesOf(binary));
    const mimeType = image ? `image/${image.type}` : binary.startsWith('%PDF-') ? PDF : undefined;
    if (!mimeType && types.includes(declared)) return 'its data is not of that type';
    if (!mimeType || !types.includes(mimeType)) return undefined;

    const data = btoa(binary);
    if (image && Math.min(image.width, image.height) === 0) return 'it is empty';
    if (image && Math.max(image.width, image.height) > imageSide) return `a side is over ${imageSide} pixels`;
    if (data.length > Math.min(image ? imageSize : Infinity, RESULT_SIZE - this.size)) return 'it is too large';
    if (this.count === count) return `a result may have only ${count}`;
    this.size += data.length;
    this.count++;
    return { type: 'media', mimeType, data };
  }
}

/** The text in a blob, if that is what it holds. */
export function textInBlob(payload: unknown, contentType: string): string | undefined {
  const binary = binaryOf(payload);
  const isTextType = /^text\//i.test(contentType);
  // Some servers forget to encode it.
  if (binary === undefined) return isTextType && typeof payload === 'string' ? payload : undefined;
  if (binary.startsWith('%PDF-')) return undefined;
  const charset = /charset="?([\w-]+)/i.exec(contentType)?.[1];
  const text = attempt(() => new TextDecoder(charset, { fatal: !isTextType }).decode(bytesOf(binary)));
  return text?.includes('\0') ? undefined : text;
}

/** The bytes of a block's payload, unless it is no base64. */
export function bytesIn(payload: unknown): Uint8Array | undefined {
  const binary = binaryOf(payload);
  return binary === undefined ? undefined : bytesOf(binary);
}

/** One character for each byte. Servers also send `data:` URLs, and base64 in lines or in its URL-safe form. */
function binaryOf(payload: unknown): string | undefined {
  if (typeof payload !== 'string') return payload == null ? '' : undefined;
  const base64 = payload.replace(/^\s*data:[^,]*,/i, '');
  return attempt(() => atob(base64.replaceAll('-', '+').replaceAll('_', '/')));
}
