import { parse, stringify } from 'devalue';
import { flattenError, rebuildError, type CarriedError } from '../message/carried-errors.js';
import { isError, reasonOf } from '../pipe/index.js';

// In characters. A field that is longer, such as an HTTP response, is left out.
const LONGEST_FIELD = 16_000;
const LONGEST_ERROR = 128_000;

function fits(value: unknown, most: number): boolean {
  try {
    return stringify(value).length <= most;
  } catch {
    return false;
  }
}

/** The error with those of its fields that can be saved, in about `most` characters. Its name and code come first, so they always fit. */
function plainFields({ builtIn, message, fields }: CarriedError, most: number): CarriedError {
  const kept: CarriedError['fields'] = [];
  for (const field of fields) {
    const { value } = field;
    const cut = 'error' in value ? { ...field, value: { error: plainFields(value.error, most / 2) } } : field;
    if ((cut !== field || fits(field, LONGEST_FIELD)) && fits([...kept, cut], most)) kept.push(cut);
  }
  return { builtIn, message: message.slice(0, Math.min(LONGEST_FIELD, most / 2)), fields: kept };
}

/** What a step threw, as text for the journal: an error with its plain fields and its causes, or any other plain value. */
export function saveError(thrown: unknown): string {
  if (!isError(thrown) && fits(thrown, LONGEST_FIELD)) return stringify({ value: thrown });
  return stringify({ error: plainFields(flattenError(isError(thrown) ? thrown : new Error(reasonOf(thrown))), LONGEST_ERROR) });
}

export function savedError(text: string): unknown {
  const { value, error } = parse(text) as { value?: unknown; error?: CarriedError };
  return error ? rebuildError(error) : value;
}
