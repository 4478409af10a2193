import { NoticesError, type Pipe } from '../pipe/index.js';
import { batches } from './cases/batches.js';
import { bindings } from './cases/bindings.js';
import { channels } from './cases/channels.js';
import { closing } from './cases/closing.js';
import { deadLetters } from './cases/dead-letters.js';
import { debounce } from './cases/debounce.js';
import { dequeue } from './cases/dequeue.js';
import { events } from './cases/events.js';
import { finding } from './cases/finding.js';
import { handlerSends } from './cases/handler-sends.js';
import { keys } from './cases/keys.js';
import { leases } from './cases/leases.js';
import { limits } from './cases/limits.js';
import { logs } from './cases/logs.js';
import { management } from './cases/management.js';
import { middleware } from './cases/middleware.js';
import { operations } from './cases/operations.js';
import { payloads } from './cases/payloads.js';
import { priority } from './cases/priority.js';
import { programOrder } from './cases/program-order.js';
import { replay } from './cases/replay.js';
import { requests } from './cases/requests.js';
import { retries } from './cases/retries.js';
import { running, runningWithStore } from './cases/running.js';
import { schedules } from './cases/schedules.js';
import { schemas } from './cases/schemas.js';
import { status } from './cases/status.js';
import { steps } from './cases/steps.js';
import { tenants } from './cases/tenants.js';
import { timing } from './cases/timing.js';
import { tracking } from './cases/tracking.js';
import { traits } from './cases/traits.js';
import { undo } from './cases/undo.js';
import { workers } from './cases/workers.js';
import { featuresOf, type Features, type Guarantees } from './features.js';
import { allIf, TestFixture, type Case } from './fixture.js';
import { PATIENCE_MS } from './waiting.js';

export { createTestNotices } from './kit/index.js';
export type * from './kit/types.js';

/** What mocha and node:test give a test as `this`. */
export interface TestContext {
  skip(): void;
  timeout?(ms: number): unknown;
}

export interface ConformanceOptions extends Guarantees {
  /** For a pipe with no store of its own: makes the pipe that each instance gets as its `store`. */
  store?: () => Pipe;
  /** `store` runs only the groups that need one. */
  only?: 'store';
  /** Default: the global one. */
  describe?: (title: string, body: () => void) => unknown;
  /** Default: the global one. */
  it?: (title: string, body: (this: TestContext) => Promise<void>) => unknown;
}

const GROUPS: Record<string, readonly Case[]> = {
  'declared features': traits,
  channels: allIf('channels', channels),
  'program order': programOrder,
  dequeue,
  workers,
  "a handler's sends": handlerSends,
  batches,
  'delays and expiry': timing,
  'retries and timeouts': retries,
  'dead letters': deadLetters,
  leases,
  payloads,
  bindings: allIf('bindings', bindings),
  'managing queues': management,
  'inspecting queues': operations,
  'keys and de-duplication': keys,
  priority,
  'keys as tenants': allIf('tenants', tenants),
  schemas,
  middleware,
  closing,
  'limits and pauses': allIf('store', limits),
  schedules: allIf('store', schedules),
  'tracked messages': allIf('store', tracking),
  'steps and flows': allIf('store', steps),
  'replaying a flow': allIf('store', replay),
  'undoing a flow': allIf('store', undo),
  'events and ids': allIf('store', events),
  debounce: allIf('store', debounce),
  'finding messages': allIf('store', finding),
  "a message's status and steps": allIf('store', status),
  "a message's log": allIf('store', logs),
  'until empty, and demand': allIf('admin', running),
  'until empty and demand, with a store': allIf('admin', allIf('store', runningWithStore)),
  'request and reply': allIf('channels', requests),
};

/**
 * Declares the tests that every pipe must pass. `makePipe` is called once in each test, so it may
 * use a server that a `before` hook starts. Each test has a namespace of its own and leaves its
 * queues behind: use a broker that can be thrown away.
 */
export function conformance(makePipe: () => Pipe, options: ConformanceOptions = {}): void {
  const globals = globalThis as ConformanceOptions;
  const { describe = globals.describe, it = globals.it } = options;
  if (!describe || !it) {
    throw new NoticesError(
      'INVALID_ARGUMENT',
      'conformance() found no global describe and it. Run it under mocha, or pass { describe, it }.',
    );
  }
  let features: Features | undefined;
  for (const [group, cases] of Object.entries(GROUPS)) {
    if (options.only && !cases.every(({ needs }) => needs.includes(options.only!))) continue;
    describe(group, () => {
      for (const { title, needs, run } of cases) {
        it(title, async function () {
          this.timeout?.(4 * PATIENCE_MS);
          const pipe = makePipe();
          features ??= await featuresOf(pipe, options, options.store !== undefined);
          if (!needs.every((need) => features![need])) return this.skip();
          await new TestFixture(pipe, features, options.store?.()).run(run);
        });
      }
    });
  }
}
