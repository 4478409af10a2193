import { loginRefused, NoticesError, reasonOf, unreachable } from '../../lib/pipe/index.js';

export const ACCESS_REFUSED = 403;
export const NOT_FOUND = 404;
export const RESOURCE_LOCKED = 405;
export const PRECONDITION_FAILED = 406;
export const INTERNAL_ERROR = 541;

/** The AMQP reply code behind an error from amqplib or from `fault`. */
export function replyCode(thrown: unknown): unknown {
  return (Object(thrown instanceof NoticesError ? thrown.cause : thrown) as { code?: unknown }).code;
}

/** The broker's own words, without amqplib's frame around them. */
export function brokerReason(thrown: unknown): string {
  const reason = reasonOf(thrown);
  return /with message "(.*)"/s.exec(reason)?.[1] ?? reason;
}

/** Translates what amqplib threw. Whatever the broker did not plainly refuse is worth another try. */
export function translateError(thrown: unknown, mayBeStored?: boolean): NoticesError {
  if (thrown instanceof NoticesError) return thrown;
  const code = replyCode(thrown);
  const details = { cause: thrown, mayBeStored };
  const reason = brokerReason(thrown);
  const advice = 'docs/reference/rabbitmq.md lists the permissions that are needed.';
  if (code === ACCESS_REFUSED) return new NoticesError('REFUSED', `RabbitMQ refused access (${reason}). ${advice}`, details);
  if (code === PRECONDITION_FAILED || code === RESOURCE_LOCKED)
    return new NoticesError('REFUSED', `RabbitMQ refused the request (${reason}).`, details);
  if (code === INTERNAL_ERROR && reason.includes('transient_nonexcl_queues')) {
    const remedy = 'Remove durable: false from declare, or permit the deprecated feature transient_nonexcl_queues on the broker.';
    return new NoticesError('REFUSED', `This RabbitMQ denies queues that are not durable. ${remedy}`, details);
  }
  return new NoticesError('UNAVAILABLE', `RabbitMQ did not complete the request (${reason}).`, details);
}

/** Turns "it does not exist" into `undefined`. */
export function ifMissing(thrown: unknown): undefined {
  if (replyCode(thrown) !== NOT_FOUND) throw thrown;
}

/** Turns "this user may not" into `undefined`, for helpers that a user with few permissions can do without. */
export function ifForbidden(thrown: unknown): undefined {
  if (replyCode(thrown) !== ACCESS_REFUSED) throw thrown;
}

export function connectError(address: string, vhost: string, thrown: unknown): NoticesError {
  // Not `instanceof AggregateError`, since under Jest Node's own errors come from another realm.
  const { errors } = Object(thrown) as { errors?: unknown };
  const reason = brokerReason(Array.isArray(errors) ? errors[0] : thrown);
  if (/ACCESS.REFUSED|SASL mechanism/.test(reason)) return loginRefused('RabbitMQ', address, reason);
  const refused = (what: string): NoticesError =>
    new NoticesError('REFUSED', `RabbitMQ at ${address} ${what}`, { cause: new Error(reason) });
  // amqplib drops the broker's reason at this step.
  if (reason.includes('Expected ConnectionOpenOk')) {
    return refused(
      `refused the virtual host ${JSON.stringify(decodeURIComponent(vhost))}. Check that it exists and that the user has permissions on it.`,
    );
  }
  if (/CERT|UNABLE_TO_VERIFY/.test(String(replyCode(thrown)))) {
    return refused(
      `failed the TLS certificate check (${reason}). Use the name on its certificate, and give its authority as socket.ca or NODE_EXTRA_CA_CERTS.`,
    );
  }
  return unreachable('RabbitMQ', address, reason);
}
