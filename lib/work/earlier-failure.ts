import { extraOf } from '../message/extra.js';
import { isRecord, type Delivery, type Disposition } from '../pipe/index.js';

type DeadLetterOf = (delivery: Delivery) => Disposition | undefined;

/** For a message that had failed in another system before it was imported: the dead letter that keeps that failure. */
export const withEarlierFailure: DeadLetterOf | undefined = (delivery) => {
  // It was sent expired. After a redrive, and a shovel too, it keeps the header but fails for reasons of its own.
  if (delivery.redriven || (delivery.expiresAt ?? Infinity) >= delivery.createdAt) return undefined;
  const failure = extraOf(delivery)?.failed;
  // Another program may have written the header.
  if (!isRecord(failure) || !isRecord(failure.error) || typeof failure.error.message !== 'string') return undefined;
  if (!Number.isSafeInteger(failure.attempt) || !Number.isSafeInteger(failure.diedAt)) return undefined;
  return { kind: 'deadLetter', delivery, failure };
};
