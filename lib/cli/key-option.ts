import { InvalidArgumentError, Option } from 'commander';
import type { Globals } from './session.js';
import { quoted } from './terminal.js';

export interface KeyFlags extends Globals {
  key?: string;
}

function checkedKey(text: string): string {
  // An unset shell variable must not mean the whole queue.
  if (text === '') throw new InvalidArgumentError('A key cannot be empty.');
  return text;
}

export const keyOption = (description: string): Option => new Option('--key <key>', description).argParser(checkedKey);

/** For a call's options, and for a result in JSON. The library refuses `{ key: undefined }`. */
export const keyIn = ({ key }: KeyFlags): { key?: string } => (key === undefined ? {} : { key });

/** What a command acts on, for use in a sentence. */
export const subjectOf = (queue: string, { key }: KeyFlags): string => (key === undefined ? queue : `key ${quoted(key)} of ${queue}`);
