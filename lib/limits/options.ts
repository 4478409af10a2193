import { checkOptions, positiveDuration, positiveInteger, record, type Check } from '../pipe/index.js';

export const rate: Check = (value, name) => {
  record(value, name);
  const { max, perMs } = value as Record<string, unknown>;
  checkOptions(value, { max: () => {}, perMs: () => {} }, name);
  positiveInteger(max, `${name}.max`);
  positiveDuration(perMs, `${name}.perMs`);
};

export const pauseLength: Check = (value, name) => (value === 0 ? undefined : positiveDuration(value, name));
