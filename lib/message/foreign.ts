import { parse as parseContentType } from 'content-type';
import { show, toBytes, type Body, type Content } from '../pipe/index.js';
import { isJson, isText, toText } from './media-types.js';
import { copyBytes } from './normalizer.js';

// How bodies that other programs wrote are read: by their media type, charset and compression.

export const mediaType = (contentType: string | undefined): string => parseContentType(contentType ?? '', { parameters: false }).type;

/** Other programs add parameters, such as a charset. Those that `ours` names, such as a version, must agree. */
export function isSameType(ours: string, theirs: string): boolean {
  const [own, given] = [parseContentType(ours), parseContentType(theirs)];
  const agrees = ([name, value]: [string, string]): boolean => name === 'charset' || given.parameters[name] === value;
  return own.type === given.type && Object.entries(own.parameters).every(agrees);
}

// An object, or an array that begins with a value. A log line such as "[INFO] started" is neither.
const LOOKS_LIKE_JSON = /^\s*(\{|\[\s*([[{"\d-]|true|false|null|$))/;
// Celery and Spring put a charset where AMQP expects a compression.
const CHARSET = /^(utf-?\d+(le|be)?|iso-?8859-\d+|latin-?\d|(us-)?ascii|windows-\d+)$/;

const encodingOf = ({ contentEncoding }: Content): string => contentEncoding?.trim().toLowerCase() ?? '';

/** Whether the body is compressed in a way that we cannot undo, such as Brotli. */
export function hasUnknownEncoding(content: Content): boolean {
  const encoding = encodingOf(content);
  return !/^(|identity|binary|[78]bit|(x-)?gzip|deflate)$/.test(encoding) && !CHARSET.test(encoding);
}

/** The body with any `gzip` or `deflate` undone. It stops at `maxBytes`, so a small body cannot fill the memory. */
export function decompressed(content: Content, maxBytes: number): Body {
  if (content.contentEncoding === undefined || !/^((x-)?gzip|deflate)$/.test(encodingOf(content))) return content.body;
  // Not imported, so that a browser's bundle needs no polyfill. Only a broker's messages are ever compressed.
  const zlib = process.getBuiltinModule('node:zlib');
  try {
    return zlib.unzipSync(toBytes(content.body), { maxOutputLength: Math.min(maxBytes, 2 ** 31) });
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE') throw cause;
    throw new Error(`it is over maxMessageBytes (${maxBytes} bytes) once decompressed`, { cause });
  }
}

function inCharset(body: Body, charset: string | undefined): string {
  // A string has been decoded by its broker already.
  if (typeof body === 'string') return body.replace(/^\uFEFF/, '');
  return charset ? new TextDecoder(charset.replace(/^latin-/i, 'latin'), { fatal: true }).decode(body) : toText(body);
}

/** With no content type: JSON if it is JSON, else text if it is text, else bytes. Damaged JSON throws. */
function guess(body: Body, charset: string | undefined): unknown {
  let text: string;
  try {
    text = inCharset(body, charset);
  } catch (thrown) {
    if (LOOKS_LIKE_JSON.test(new TextDecoder().decode(toBytes(body).subarray(0, 100)))) throw thrown;
    return copyBytes(toBytes(body));
  }
  try {
    return JSON.parse(text);
  } catch (thrown) {
    if (LOOKS_LIKE_JSON.test(text)) throw thrown;
    return text;
  }
}

/** The payload of `content`, whose decompressed body is `body`: JSON parsed, text as a string, and all else as bytes. */
export function readForeign(content: Content, body: Body): unknown {
  if (hasUnknownEncoding(content)) return copyBytes(toBytes(body));
  const { type, parameters } = parseContentType(content.contentType ?? '');
  const charset = parameters.charset ?? CHARSET.exec(encodingOf(content))?.[0];
  // Passing one of our own later formats on as JSON or bytes would give the handler a wrong payload.
  if (type.startsWith('application/vnd.notices.')) throw new Error(`this release of notices does not read ${show(type)}`);
  if (type === '') return guess(body, charset);
  if (isJson(type)) return JSON.parse(inCharset(body, charset));
  return isText(type) ? inCharset(body, charset) : copyBytes(toBytes(body));
}
