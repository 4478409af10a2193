import type { Message } from '../api/messages.js';
import type { AmqpSendOptions, QueueOptions, StopOptions } from '../api/options.js';
import { runtimeOf } from '../client/create-notices.js';
import { MessageView } from '../message/stored.js';
import { asNoticesError, invalid, monotonicMs, NoticesError, reasonOf, retryDelayMs, sleep } from '../pipe/index.js';
import { queueName } from '../pipe/names.js';
import { SHOVELLED } from '../send/producer.js';
import { LeasedMessage } from '../work/message.js';
import { UNDECODED } from '../work/worker-options.js';
import { verbatim } from './body.js';
import { marked, newMark, hopsOf } from './hops.js';
import type { Route, Running } from './options.js';
import { inTurns } from './turns.js';

// These say that the destination is away, full or wrongly set up, which is no fault of the message.
const PASSING = ['UNAVAILABLE', 'BACKPRESSURE', 'QUEUE_FULL', 'REFUSED', 'CLOSED'];
// A refusal needs a person, who is told this often.
const REPORT_MS = 10_000;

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
  const mark = newMark();
  const inTurn = inTurns();
  const stopped = new AbortController();
  let reportedAt = -Infinity;

  const tell = (error: NoticesError): void => {
    if (monotonicMs() - reportedAt < REPORT_MS) return;
    reportedAt = monotonicMs();
    report(error);
  };

  /** What the user's own code throws spends an attempt, as in any handler: it may pass, or may be a bug that never will. */
  const failAttempt = (culprit: string, cause: unknown): never => {
    tell(new NoticesError('REFUSED', `In the shovel from ${JSON.stringify(queue)}, ${culprit} threw: ${reasonOf(cause)}`, { cause }));
    throw cause;
  };

  const asSent = (message: Message): unknown =>
    (!checked && verbatim(MessageView.envelope(message), source, destination)) || LeasedMessage.asSent(message);

  const move = async (message: Message): Promise<void> => {
    if (hopsOf(message.headers).includes(mark)) {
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
      if (transform) payload = await inTurn(transform(payload, message));
    } catch (thrown) {
      failAttempt('transform', thrown);
    }
    for (let tries = 0; ; tries++) {
      const expiresAt = message.expiresAt()?.getTime();
      const ttlMs = expiresAt && Math.max(1, expiresAt - source.clock.now());
      const options = { headers: marked(message.headers, mark), key: message.key, ttlMs, amqp, [SHOVELLED]: message };
      try {
        await to.queue(target, payload, options as QueueOptions);
        count();
        return;
      } catch (thrown) {
        const error = asNoticesError(thrown);
        // A send that got past the middleware always says whether it may have been stored.
        if (error.code === 'REFUSED' && error.mayBeStored === undefined) failAttempt('send middleware', error.cause ?? error);
        const passing = PASSING.includes(error.code);
        if (passing && stopped.signal.aborted) return LeasedMessage.release(message);
        if (!passing || error.code === 'REFUSED') tell(error);
        if (!passing) return message.reject(error);
        await sleep(retryDelayMs(tries), stopped.signal);
      }
    }
  };

  const undecoded = !transform && !source.schemas.queues?.has(queue);
  const worker = from.work(queue, move, { concurrency, timeoutMs: Infinity, ...(undecoded && { [UNDECODED]: true }) });
  const undos = [from, to].map((end) => end.on('closing', () => void stop()));
  function stop(options?: StopOptions): Promise<void> {
    stopped.abort();
    for (const undo of undos) undo();
    return worker.stop(options);
  }
  return { started: from.ready(), stop };
}
