import { toBytes, type Body, type Content } from '../pipe/index.js';
import { isJson, isText, toText } from './media-types.js';
import { copyBytes } from './normalizer.js';

// The build for browsers takes this for foreign.ts. In a page only this library writes messages, so none has a charset or a compression.

export const mediaType = (contentType = ''): string => contentType.split(';')[0]!.trim().toLowerCase();

export const isSameType = (ours: string, theirs: string): boolean => ours.replace(/; *charset=[^;]*/i, '') === mediaType(theirs);

export const hasUnknownEncoding = (): boolean => false;

export const decompressed = ({ body }: Content): Body => body;

export function readForeign({ contentType }: Content, body: Body): unknown {
  const type = mediaType(contentType);
  if (type.startsWith('application/vnd.notices.')) throw new Error(`this release of notices does not read ${type}`);
  return isJson(type) ? JSON.parse(toText(body)) : isText(type) ? toText(body) : copyBytes(toBytes(body));
}
