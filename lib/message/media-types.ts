import { JSON_TYPE, type Body } from '../pipe/index.js';

const utf8 = new TextDecoder('utf-8', { fatal: true });

export const toText = (body: Body): string => (typeof body === 'string' ? body : utf8.decode(body));

export const isJson = (type: string): boolean => type === JSON_TYPE || type === 'text/json' || type.endsWith('+json');

export const isText = (type: string): boolean => type.startsWith('text/') || type === 'application/xml' || type.endsWith('+xml');
