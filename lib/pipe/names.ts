import { exceeds } from './bytes.js';
import { invalid, rule, show, type Check } from './check.js';
import { NoticesError } from './errors.js';
import { hasWildcard } from './patterns.js';

// RabbitMQ allows 255 bytes, which must also hold the namespace and the suffix of a helper queue.
const NAME_BYTES = 200;
const NAMESPACE_BYTES = 32;
// The longest group or de-duplication id on SQS.
const LABEL_BYTES = 128;

const plainText = (bytes: number): Check =>
  rule(
    `text of 1 to ${bytes} bytes with no control characters`,
    (value) => typeof value === 'string' && value !== '' && !exceeds(value, bytes) && !/[\p{Cc}\p{Cs}]/u.test(value),
  );

/** Programs use few names many times, so the last good one is not checked again. */
function remembering(check: Check): Check {
  let good: unknown = check;
  return (value, name) => {
    if (value === good) return;
    check(value, name);
    good = value;
  };
}

const anyName = plainText(NAME_BYTES);

export const namespaceName = plainText(NAMESPACE_BYTES);
export const label = plainText(LABEL_BYTES);
export const queueName = remembering(anyName);

export const channelName = remembering((value, name) => {
  anyName(value, name);
  if (hasWildcard(value as string)) throw invalid(name, 'free of * and #, which are wildcards for subscribing', value);
});

export const pattern: Check = (value, name) => {
  anyName(value, name);
  const word = (value as string).split('.').find((each) => each.length > 1 && hasWildcard(each));
  if (word === undefined) return;
  throw new NoticesError(
    'INVALID_ARGUMENT',
    `${name} has a wildcard inside the word ${show(word)}. Dots separate words, * stands for one whole word and # for any number, ` +
      'so name channels like "order.paid" and subscribe to "order.*".',
  );
};
