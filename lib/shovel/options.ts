import type { Notices } from '../api/instance.js';
import type { Message, Notice } from '../api/messages.js';
import type { StopOptions } from '../api/options.js';
import { runtimeOf } from '../client/create-notices.js';
import { callable, checkOptions, NoticesError, positiveInteger, record, rule, type Check } from '../pipe/index.js';
import { channelName, pattern, queueName } from '../pipe/names.js';

type AnyNotices = Pick<Notices, 'close' | 'health'>;

export interface ShovelOptions {
  /** The instance to take from. */
  from: AnyNotices;
  /** The instance to send to. */
  to: AnyNotices;
  /** The queue to move. Give this or `pattern`. */
  queue?: string | undefined;
  /** The broadcasts to forward. Give this or `queue`. */
  pattern?: string | undefined;
  /** The queue or channel at the destination. Default: the same. */
  rename?: string | ((name: string) => string) | undefined;
  /** Returns the payload to send, and may be async. Default: the same payload. */
  // oxlint-disable-next-line typescript/no-explicit-any
  transform?: ((payload: any, source: Message | Notice) => unknown) | undefined;
  /** A queue's messages on their way at once. Default 500. */
  concurrency?: number | undefined;
}

/** Checked options. */
export interface Route extends Pick<ShovelOptions, 'transform' | 'concurrency'> {
  from: Notices;
  to: Notices;
  rename: (name: string) => string;
}

/** What moving a queue and forwarding a pattern both return. */
export interface Running {
  started: Promise<unknown>;
  stop: (options?: StopOptions) => Promise<void>;
}

export function readOptions(options: ShovelOptions): Route {
  record(options, 'The options of shovel');
  const instance = rule('an instance from createNotices()', (value) => runtimeOf(value) !== undefined);
  const destination = options.queue === undefined ? channelName : queueName;
  const newName: Check = (value, name) => (typeof value === 'function' ? undefined : destination(value, name));
  checkOptions(
    options,
    { from: instance, to: instance, queue: queueName, pattern, rename: newName, transform: callable, concurrency: positiveInteger },
    'shovel',
  );
  const { from, to, rename, transform, concurrency } = options;
  instance(from, 'from');
  instance(to, 'to');
  if ((options.queue === undefined) === (options.pattern === undefined))
    throw new NoticesError('INVALID_ARGUMENT', 'Give shovel either a queue or a pattern');
  if (from === to && rename === undefined) throw new NoticesError('INVALID_ARGUMENT', 'Give rename when from and to are one instance');
  for (const end of [from, to]) runtimeOf(end)!.assertTaking();
  return {
    from: from as Notices,
    to: to as Notices,
    rename: typeof rename === 'function' ? rename : (name): string => rename ?? name,
    transform,
    concurrency,
  };
}
