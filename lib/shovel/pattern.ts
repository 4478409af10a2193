import type { Notice } from '../api/messages.js';
import type { PublishOptions, StopOptions, SubscribeOptions } from '../api/options.js';
import { until } from '../async/time.js';
import { WaitGroup } from '../async/wait-group.js';
import { AS_SENT } from '../broadcast/listener.js';
import { runtimeOf } from '../client/create-notices.js';
import { NoticesError, type Broadcast } from '../pipe/index.js';
import { Deadline } from '../runtime/deadline.js';
import { SHOVELLED } from '../send/options.js';
import { verbatim } from './body.js';
import { withHops, newHopId, MAX_HOPS, hopsOf } from './hops.js';
import { inCallOrder } from './in-order.js';
import type { Route, Running } from './options.js';

const ids = new WeakMap<object, string>();

/** Names a channel of one instance in the hops header. */
function channelHop(end: object, channel: string): string {
  if (!ids.has(end)) ids.set(end, newHopId(runtimeOf(end)!.clock));
  return `${ids.get(end)}/${encodeURIComponent(channel)}`;
}

/** Forwards a pattern's broadcasts, each at most once. */
export function forwardPattern({ from, to, rename, transform }: Route, pattern: string, count: () => void): Running {
  const [source, destination] = [runtimeOf(from)!, runtimeOf(to)!];
  const { report } = source.events;
  const shovelId = newHopId(source.clock);
  const inOrder = inCallOrder();
  const forwards = new WaitGroup();
  const deadline = new Deadline(source.clock);
  let stopped: Promise<void> | undefined;

  /** `hear` middleware may have changed the payload, and a schema needs to see it. */
  const asSent = (notice: Notice, channel: string): unknown => {
    if (source.middleware.has('hear') || destination.schemas.channels?.has(channel)) return undefined;
    return verbatim((notice as Notice & { [AS_SENT]: Broadcast })[AS_SENT], source, destination);
  };

  const forward = async (payload: unknown, notice: Notice): Promise<void> => {
    const channel = rename(notice.channel);
    // Channels are recorded too, so that a shovel in the other direction does not send a broadcast back.
    const hops = hopsOf(notice.headers);
    if (hops.includes(shovelId) || hops.includes(channelHop(to, channel)) || (from === to && channel === notice.channel)) return;
    if (hops.length >= MAX_HOPS) {
      const what = `A broadcast on ${JSON.stringify(notice.channel)} has passed ${MAX_HOPS / 2} shovels, and goes no further.`;
      throw new NoticesError('REFUSED', `${what} They may form a loop.`);
    }
    const options = { headers: withHops(notice.headers, channelHop(from, notice.channel), shovelId), [SHOVELLED]: notice };
    const sent = transform ? await inOrder(transform(payload, notice)) : (asSent(notice, channel) ?? payload);
    await to.publish(channel, sent, options as PublishOptions);
    count();
  };

  const hear = (error: NoticesError | null, payload: unknown, notice: Notice): unknown => {
    if (error) return report(error);
    const forwarded = forward(payload, notice);
    forwards.track(forwarded);
    return forwarded;
  };

  const subscribe = (): Promise<unknown> => from.subscribe(pattern, hear, { [AS_SENT]: !transform } as SubscribeOptions);
  const started = subscribe().catch((error: NoticesError) => {
    // One that nobody awaits goes live when the broker is back.
    if (error.code === 'UNAVAILABLE' && !stopped) void subscribe();
    throw error;
  });

  const drain = async (): Promise<void> => {
    for (const undo of undos) undo();
    await until(from.unsubscribe(pattern, hear), deadline.soft);
    await forwards.idle(deadline.soft);
    deadline.clear();
  };
  const stop = (options?: StopOptions): Promise<void> => {
    deadline.set(options, 'stop');
    return (stopped ??= drain());
  };
  // As a handler of `to`, it may still send while that closes.
  const undos = [from, to].map((end) => end.on('closing', () => destination.handlers.track(stop())));
  return { started, stop };
}
