import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkOptions, invalid, isThenable, NoticesError, reasonOf, record, show, type Check } from '../pipe/index.js';
import { pathOf } from './normalizer.js';

export type Schema = StandardSchemaV1;

const schemaMap: Check = (value, name) => {
  record(value, `schemas.${name}`);
  for (const [key, schema] of Object.entries(value as Record<string, Schema | undefined>)) {
    if (typeof schema?.['~standard']?.validate !== 'function') throw invalid(`The schema for ${show(key)}`, 'a Standard Schema', schema);
  }
};

export const schemas: Check = (value) => checkOptions(value, { channels: schemaMap, queues: schemaMap }, 'schemas');

function refuse(thrown: unknown): never {
  throw new NoticesError('INVALID_PAYLOAD', `The payload's schema threw: ${reasonOf(thrown)}`, { cause: thrown });
}

function unwrap(result: StandardSchemaV1.Result<unknown>): { value: unknown } {
  if (!result.issues) return result;
  const [issue] = result.issues;
  const path = pathOf((issue?.path ?? []).map((step) => (typeof step === 'object' ? step.key : step)));
  throw new NoticesError('INVALID_PAYLOAD', `${path} does not fit its schema: ${issue?.message}`, { cause: result.issues, path });
}

/** The schema's output, or `INVALID_PAYLOAD`. Only an asynchronous schema costs a promise. */
export function validate(schema: Schema, payload: unknown): { value: unknown } | Promise<{ value: unknown }> {
  let result;
  try {
    result = schema['~standard'].validate(payload);
  } catch (thrown) {
    refuse(thrown);
  }
  return isThenable(result) ? Promise.resolve(result).then(unwrap, refuse) : unwrap(result);
}
