import { PayloadCodec } from '../message/codec.js';
import type { Content } from './envelope.js';

/** The same content with a body, for a `byReference` pipe that must write a payload down. */
export const encoded = <C extends Content>(content: C): C => PayloadCodec.encoded(content);
