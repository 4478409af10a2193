import type { Notices } from '../../api/instance.js';
import type { OneShot } from '../../api/messages.js';
import type { Pattern, PatternPayload, QueueName, QueuePayload, TypeMap } from '../../api/names.js';
import type { NoticesOptions, PublishOptions, QueueOptions } from '../../api/options.js';

/** `url`, `pipe` and `store` are ignored. */
export interface TestNoticesOptions extends NoticesOptions {
  /** Where the clock starts. Default: the present. */
  now?: Date | number | undefined;
  /** How long, in real time, `idle` and `advance` wait while no handler starts or ends. Default 4,000. */
  sendTimeoutMs?: number | undefined;
}

export interface Sent<Payload = unknown> extends QueueOptions {
  payload: Payload;
}

export interface Published<Payload = unknown> extends PublishOptions {
  channel: string;
  payload: Payload;
}

export interface TestNotices<In extends TypeMap = TypeMap, Out extends TypeMap = In> extends Notices<In, Out> {
  /** Resolves when nothing runs and nothing can start. */
  idle: OneShot<[], void>;
  /** Moves the clock, and runs in order all that falls due. */
  advance: OneShot<[ms: number], void>;
  /** All that was sent to a queue so far, handled or not. */
  sent<Q extends QueueName<In>>(queue: Q): Sent<QueuePayload<In, Q>>[];
  /** All that was published so far on the channels that match. */
  published<P extends Pattern<In>>(pattern: P): Published<PatternPayload<In, P>>[];
}
