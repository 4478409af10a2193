import { RawPayload, REFERENCE_TYPE } from '../message/codec.js';
import { channelName, type NoticesError } from '../pipe/index.js';
import { ReportingPromise, type ResultSink } from '../runtime/reporting-promise.js';
import type { Runtime } from '../runtime/runtime.js';
import { mayBeHandlersSend } from './handler-sends.js';
import { SEND_OVERHEAD_BYTES, type SendBuffer } from './send-buffer.js';
import { transientBroadcast } from './transient.js';

/** Broadcasts that were made before any of them was delivered, and the promise that resolves when all have been. */
class Burst implements ResultSink {
  readonly call: ReportingPromise<undefined>;
  readonly startedAt: number;
  open = true;
  unanswered = 0;

  constructor({ events, clock }: Runtime) {
    this.call = new ReportingPromise(events);
    this.startedAt = clock.now();
  }

  succeed(): void {
    this.open = false;
    if (--this.unanswered === 0) this.call.succeed(undefined);
  }

  /** Only closing does this, and to all that are left. */
  fail(error: NoticesError): void {
    this.open = false;
    if (--this.unanswered === 0) this.call.fail(error);
  }
}

/**
 * A short path for the plainest broadcast: in process, by reference, and for subscribers alone. Nothing can refuse or store it, so it
 * needs neither a promise nor a time of its own, which together would be half of its cost.
 */
export class SharedBroadcasts {
  readonly #runtime: Runtime;
  readonly #buffer: SendBuffer;
  #burst: Burst | undefined;

  constructor(runtime: Runtime, buffer: SendBuffer) {
    this.#runtime = runtime;
    this.#buffer = buffer;
  }

  /** `undefined` if it must take the ordinary path, which also gives the error for anything that is wrong with it. */
  publish(channel: string, payload: unknown): ReportingPromise<undefined> | undefined {
    const runtime = this.#runtime;
    const { broker, schemas, sequencer } = runtime;
    if (!broker.local?.byReference || broker.local.immediate || runtime.phase !== 'open' || mayBeHandlersSend()) return undefined;
    try {
      channelName(channel, 'The channel');
      if (broker.connection!.channels?.isBound?.(channel) !== false) return undefined;
      if (payload instanceof RawPayload || schemas.channels?.has(channel) || sequencer.broadcastLatch(channel)) return undefined;
      const burst = this.#burst?.open ? this.#burst : (this.#burst = new Burst(runtime));
      // A binding that is made before its delivery came after the call.
      const item = transientBroadcast(channel, burst.startedAt, REFERENCE_TYPE);
      item.value = payload;
      this.#buffer.post(item, SEND_OVERHEAD_BYTES, burst, undefined);
      burst.unanswered++;
      return burst.call;
    } catch {
      return undefined;
    }
  }
}
