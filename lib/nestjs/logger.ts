import { Logger as NestLogger } from '@nestjs/common';
import type { Logger, StoredError } from '../index.js';

interface Fields {
  err: StoredError;
  outcome?: string;
}

const stackOf = ({ stack, cause }: StoredError): string => `${stack}${cause ? `\nCaused by ${stackOf(cause)}` : ''}`;

/** Nest's logger takes no fields, and prints a stack only with an error. So every failed attempt is one. */
export function nestLogger(): Logger {
  const logger = new NestLogger('Notices');
  const write = (text: string, { err, outcome }: Fields): void => (outcome ? logger.error(text, stackOf(err)) : logger.warn(text));
  return { warn: write, error: write };
}
