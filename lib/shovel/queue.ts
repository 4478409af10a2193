import type { Message } from '../api/messages.js';
import type { AmqpSendOptions, QueueOptions, StopOptions } from '../api/options.js';
import { retry } from '../async/retry.js';
import { runtimeOf } from '../client/create-notices.js';
import { MessageView } from '../message/stored.js';
import { asNoticesError, invalid, NoticesError, queueName, reasonOf } from '../pipe/index.js';
import { LeasedMessage } from '../work/message.js';
import { FORWARDING, UNDECODED } from '../work/worker-options.js';
import { verbatim } from './body.js';
import { Handover } from './handover.js';
import { withHops, newHopId, hopsOf } from './hops.js';
import { inCallOrder } from './in-order.js';
import type { Route, Running } from './options.js';

// These say that the destination is away, full or wrongly set up, which is no fault of the message.
const TEMPORARY = ['UNAVAILABLE', 'BACKPRESSURE', 'QUEUE_FULL', 'REFUSED', 'CLOSED'];
// How often to report a failure that somebody has to fix.
const REPORT_MS = 10_000;

/** A send that got past the middleware always says whether it may have been stored. */
const isFromMiddleware = (error: NoticesError): boolean => error.code === 'REFUSED' && error.mayBeStored === undefined;

/** The AMQP properties that a send can set. */
function propertiesOf(message: Message): AmqpSendOptions | undefined {
  // Not `message.raw`, which copies the body.
  const { properties } = MessageView.envelope(message).raw as { properties: AmqpSendOptions };
  const { priority, correlationId, replyTo, type, appId } = properties;
  if ((priority ?? correlationId ?? replyTo ?? type ?? appId) === undefined) return undefined;
  return { priority, correlationId, replyTo, type, appId };
}

/** Moves a queue's messages, and acknowledges each once the destination has stored it. */
export function moveQueue({ from, to, rename, transform, concurrency = 500 }: Route, queue: string, count: () => void): Running {
  const target = rename(queue);
  queueName(target, 'The result of rename');
  if (from === to && target === queue) throw invalid('rename', 'another queue when from and to are one instance', target);

  const [source, destination] = [runtimeOf(from)!, runtimeOf(to)!];
  const { report } = source.events;
  const checked = destination.schemas.queues?.has(target);
  const shovelId = newHopId(source.clock);
  const inOrder = inCallOrder();
  const handover = new Handover(from, to, queue, target);
  const stopped = new AbortController();
  let reportedAt = -Infinity;

  const reportThrottled = (error: NoticesError): void => {
    if (source.clock.monotonicMs() - reportedAt < REPORT_MS) return;
    reportedAt = source.clock.monotonicMs();
    report(error);
  };

  /** What the user's own code throws spends an attempt, as in any handler: it may be temporary, or a bug. */
  const failAttempt = (culprit: string, cause: unknown): never => {
    reportThrottled(
      new NoticesError('REFUSED', `In the shovel from ${JSON.stringify(queue)}, ${culprit} threw: ${reasonOf(cause)}`, { cause }),
    );
    throw cause;
  };

  const worthRetrying = (error: NoticesError): boolean => {
    if (isFromMiddleware(error)) return false;
    const temporary = TEMPORARY.includes(error.code);
    if (!temporary || (error.code === 'REFUSED' && !stopped.signal.aborted)) reportThrottled(error);
    return temporary;
  };

  const asSent = (message: Message): unknown =>
    (!checked && verbatim(MessageView.envelope(message), source, destination)) || LeasedMessage.asSent(message);

  const move = async (message: Message): Promise<void> => {
    if (hopsOf(message.headers).includes(shovelId)) {
      const what = `The shovel from ${JSON.stringify(queue)} got its own message back, and stopped.`;
      report(new NoticesError('REFUSED', `${what} Its destination leads to its source.`));
      void stop();
      return LeasedMessage.release(message);
    }
    if (!destination.broker.traits) await destination.broker.loaded;
    const amqp = source.broker.traits?.amqp && destination.broker.traits?.amqp ? propertiesOf(message) : undefined;
    let payload: unknown;
    try {
      payload = transform ? message.payload() : asSent(message);
    } catch (thrown) {
      return message.reject(asNoticesError(thrown, 'UNDECODABLE'));
    }
    try {
      if (transform) payload = await inOrder(transform(payload, message));
    } catch (thrown) {
      failAttempt('transform', thrown);
    }
    const send = (): Promise<unknown> => {
      const expiresAt = message.expiresAt()?.getTime();
      const ttlMs = expiresAt && Math.max(1, expiresAt - source.brokerClock.now());
      const options = { headers: withHops(message.headers, shovelId), key: message.key, ttlMs, amqp, ...handover.optionsFor(message) };
      return to.queue(target, payload, options as QueueOptions);
    };
    try {
      await retry(source.clock, send, { when: (thrown) => worthRetrying(asNoticesError(thrown)), signal: stopped.signal });
      count();
    } catch (thrown) {
      const error = asNoticesError(thrown);
      if (isFromMiddleware(error)) failAttempt('send middleware', error.cause ?? error);
      return TEMPORARY.includes(error.code) ? LeasedMessage.release(message) : message.reject(error);
    }
  };

  const undecoded = !transform && !source.schemas.queues?.has(queue);
  const own = { [FORWARDING]: handover, ...(undecoded && { [UNDECODED]: true }) };
  const worker = from.work(queue, move, { concurrency, timeoutMs: Infinity, ...own });
  const undos = [from, to].map((end) => end.on('closing', () => void stop()));
  function stop(options?: StopOptions): Promise<void> {
    stopped.abort();
    for (const undo of undos) undo();
    return worker.stop(options);
  }
  return { started: from.ready(), stop };
}
