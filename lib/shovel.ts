import type { Notices } from './api/instance.js';
import type { Message, Notice } from './api/messages.js';
import type { StopOptions } from './api/options.js';
import { attempt } from './calls/call.js';
import { Verbatim } from './message/codec.js';
import { pattern as checkPattern, queueName } from './message/names.js';
import { contextOf } from './notices.js';
import {
  asNoticesError,
  callable,
  checkOptions,
  invalid,
  newId,
  NoticesError,
  positiveInteger,
  record,
  rule,
  retryDelayMs,
  sleep,
  type Check,
  type Headers,
} from './pipe/index.js';
import { LeasedMessage } from './work/message.js';
import { UNDECODED } from './work/settings.js';

type AnyNotices = Pick<Notices, 'close' | 'health'>;

export interface ShovelOptions {
  from: AnyNotices;
  to: AnyNotices;
  /** The queue to move. Give this or `pattern`. */
  queue?: string | undefined;
  /** The broadcasts to forward. */
  pattern?: string | undefined;
  /** The queue or channel at the destination. Default: the same. */
  rename?: string | ((name: string) => string) | undefined;
  /** Returns the payload to send. */
  // oxlint-disable-next-line typescript/no-explicit-any
  transform?: ((payload: any, source: Message | Notice) => unknown) | undefined;
  /** Messages on their way at once. Default 500. */
  concurrency?: number | undefined;
}

export interface Shovel {
  /** Resolves once it is running. */
  readonly ready: Promise<void>;
  /** How many the destination has taken. */
  readonly moved: number;
  stop(options?: StopOptions): Promise<void>;
}

/** Lists the shovels that a message has passed through, so that none takes it twice. */
const TRAIL = 'notices-shovels';
// Shovels that restart get new names, so the trail keeps only the latest.
const TRAIL_LENGTH = 32;
// These say that the destination is away, full or wrongly set up, which is no fault of the message.
const PASSING = new Set(['UNAVAILABLE', 'BACKPRESSURE', 'QUEUE_FULL', 'REFUSED', 'CLOSED']);
// A refusal needs a person, who is told this often.
const REPORT_MS = 10_000;

const names = new WeakMap<object, string>();

/** A name for a channel of one instance. */
function stopAt(end: object, channel: string): string {
  if (!names.has(end)) names.set(end, newId().slice(0, 8));
  return `${names.get(end)}/${encodeURIComponent(channel)}`;
}

const instance = rule('an instance from createNotices()', (value) => contextOf(value) !== undefined);
const rename: Check = (value, name) => (typeof value === 'function' ? undefined : queueName(value, name));
const OPTIONS = {
  from: instance,
  to: instance,
  queue: queueName,
  pattern: checkPattern,
  rename,
  transform: callable,
  concurrency: positiveInteger,
};

/** Moves a queue's messages, or forwards a pattern's broadcasts, until it is stopped or either end closes. */
export function shovel(options: ShovelOptions): Shovel {
  record(options, 'The options of shovel');
  checkOptions(options, OPTIONS, 'shovel');
  instance(options.from, 'from');
  instance(options.to, 'to');
  const { queue, pattern, transform, concurrency = 500 } = options;
  const [from, to] = [options.from as Notices, options.to as Notices];
  if ((queue === undefined) === (pattern === undefined)) throw invalid('Exactly one of queue and pattern', 'given', queue);
  const nameFor = (name: string): string => (typeof options.rename === 'function' ? options.rename(name) : (options.rename ?? name));
  const target = queue === undefined ? undefined : nameFor(queue);
  if (target !== undefined) queueName(target, 'The result of rename');
  if (from === to && queue !== undefined && target === queue)
    throw invalid('rename', 'another queue when from and to are one instance', target);

  const { report } = contextOf(from)!.events;
  const plain = (end: Notices, name = ''): boolean => contextOf(end)!.codec.standard && !contextOf(end)!.schemas.queues?.has(name);
  const verbatim = !transform && plain(from, queue) && plain(to, target);
  const mark = newId().slice(0, 8);
  const stopped = new AbortController();
  let moved = 0;
  let reportedAt = 0;

  const trailOf = (headers: Headers): string[] => (TRAIL in headers ? String(headers[TRAIL]).split(' ') : []);
  const marked = (headers: Headers, ...more: string[]): Headers => ({
    ...headers,
    [TRAIL]: [...trailOf(headers), ...more, mark].slice(-TRAIL_LENGTH).join(' '),
  });

  const move = async (message: Message): Promise<void> => {
    if (trailOf(message.headers).includes(mark)) {
      report(
        new NoticesError(
          'REFUSED',
          `The shovel from ${JSON.stringify(queue)} got its own message back, and stopped. Its destination leads to its source.`,
        ),
      );
      void stop();
      return LeasedMessage.release(message);
    }
    let payload: unknown;
    try {
      payload = verbatim && !contextOf(to)!.middleware.has('send') ? new Verbatim(message.contentType, message.bytes()) : message.payload();
    } catch (thrown) {
      return message.reject(asNoticesError(thrown, 'UNDECODABLE'));
    }
    if (transform) payload = await transform(payload, message);
    for (let tries = 0; ; tries++) {
      const expiresAt = message.expiresAt()?.getTime();
      try {
        await to.queue(target!, payload, {
          headers: marked(message.headers),
          key: message.key,
          ttlMs: expiresAt && Math.max(1, expiresAt - Date.now()),
        });
        moved++;
        return;
      } catch (error) {
        if (!PASSING.has((error as NoticesError).code)) throw error;
        if (stopped.signal.aborted) return LeasedMessage.release(message);
        if ((error as NoticesError).code === 'REFUSED' && Date.now() - reportedAt > REPORT_MS) {
          reportedAt = Date.now();
          report(error);
        }
        await sleep(retryDelayMs(tries), stopped.signal);
      }
    }
  };

  let line: Promise<unknown> = Promise.resolve();
  const forward = (error: NoticesError | null, payload: unknown, notice: Notice): unknown => {
    if (error) return report(error);
    const channel = nameFor(notice.channel);
    // Each stop is noted too, so that a shovel the other way does not echo a broadcast to where it has been.
    const trail = trailOf(notice.headers);
    if (trail.includes(mark) || trail.includes(stopAt(to, channel)) || (from === to && channel === notice.channel)) return undefined;
    const headers = marked(notice.headers, stopAt(from, notice.channel));
    const publish = (body: unknown): Promise<unknown> => to.publish(channel, body, { headers }).then(() => moved++);
    if (!transform) return publish(payload);
    // Transforms may overlap, but their results leave in order.
    const turn = Promise.allSettled([transform(payload, notice), line]).then(([result]) => {
      if (result.status === 'rejected') throw result.reason;
      return { sent: publish(result.value) };
    });
    line = turn;
    return turn.then(({ sent }) => sent);
  };

  const worker =
    queue === undefined ? undefined : from.work(queue, move, { concurrency, timeoutMs: Infinity, ...(verbatim && { [UNDECODED]: true }) });
  const started = pattern === undefined ? from.ready() : from.subscribe(pattern, forward, { signal: stopped.signal });
  // Closing `from` ends its subscriptions itself, once they have heard what it published.
  const undos: (() => void)[] = [from, to].map((end) =>
    end.on('closing', () => (end === to || worker ? void stop() : undos.forEach((undo) => undo()))),
  );
  function stop(stopOptions?: StopOptions): Promise<void> {
    stopped.abort();
    for (const undo of undos) undo();
    return attempt(report, () => worker?.stop(stopOptions));
  }

  return {
    ready: attempt(report, () => Promise.all([started, to.ready()]).then(() => {})),
    get moved(): number {
      return moved;
    },
    stop,
  };
}
