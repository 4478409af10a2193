import assert from 'node:assert/strict';
import { createNotices, type DeadLetter, type DequeueOptions, type Message, type Notices, type NoticesOptions } from '../index.js';
import { yieldToLoop, newId, type NoticesError, type Pipe, type Stats } from '../pipe/index.js';
import type { Features } from './features.js';
import { killablePipe } from './killable-pipe.js';
import { MessageTracker } from './message-tracker.js';
import { assertSameItems, eventually, Gate, Log, PATIENCE_MS } from './waiting.js';

type Feature = keyof Features;

export interface Case {
  title: string;
  /** The case is skipped on a pipe that lacks one of these, and for no other reason. */
  needs: readonly Feature[];
  run: (fixture: TestFixture) => Promise<void>;
}

export const test = (title: string, run: Case['run']): Case => ({ title, needs: [], run });
export const testIf = (needs: Feature | Feature[], title: string, run: Case['run']): Case => ({ title, needs: [needs].flat(), run });
/** Adds a need to every case of a group. */
export const allIf = (need: Feature, cases: Case[]): Case[] => cases.map((each) => ({ ...each, needs: [need, ...each.needs] }));

export const payloadsOf = (messages: readonly { payload(): unknown }[]): unknown[] => messages.map((message) => message.payload());

/** One run of one case: its namespace, its instances, and checks that allow for the pipe's features. */
export class TestFixture {
  readonly features: Features;
  readonly namespace = `t${newId().slice(0, 8)}`;
  readonly pipe: Pipe;
  readonly store: Pipe | undefined;
  readonly #tracker = new MessageTracker();
  readonly #instances: Notices[] = [];
  readonly #gates: Gate[] = [];
  readonly #strayErrors: Error[] = [];
  readonly #mayErr = new Set<Notices>();

  constructor(pipe: Pipe, features: Features, store?: Pipe) {
    this.store = store;
    this.pipe = features.admin && features.deadLetters ? pipe : this.#tracker.watch(pipe);
    this.features = features;
  }

  async run(body: Case['run']): Promise<void> {
    const noteLeak = (warning: Error): unknown => warning.name === 'MaxListenersExceededWarning' && this.#strayErrors.push(warning);
    process.on('warning', noteLeak);
    try {
      await body(this);
    } finally {
      for (const gate of this.#gates) gate.open();
      await Promise.allSettled(this.#instances.map((notices) => notices.close({ timeoutMs: 3000 })));
      // Node emits a warning on a later tick.
      await yieldToLoop();
      process.off('warning', noteLeak);
    }
    if (this.#strayErrors[0])
      throw new Error(`Unexpected error event or warning: ${this.#strayErrors[0].message}`, { cause: this.#strayErrors[0] });
  }

  /** A new instance, standing for one process. An `error` event fails the test, unless `errorsOf` asks for it. */
  open(options: NoticesOptions = {}): Notices {
    const notices: Notices = createNotices({ pipe: this.pipe, store: this.store, namespace: this.namespace, ...options });
    notices.on('error', (error) => this.#mayErr.has(notices) || this.#strayErrors.push(error));
    // With no listener, each dead letter would be a process warning.
    notices.on('dead', () => {});
    this.#instances.push(notices);
    return notices;
  }

  /** An instance that `kill` cuts off from the broker for good. */
  openKillable(): { notices: Notices; kill: () => Promise<void> } {
    const life = killablePipe(this.pipe);
    const storeLife = this.store && killablePipe(this.store);
    const notices = this.open({ pipe: life.pipe, store: storeLife?.pipe });
    this.#mayErr.add(notices);
    const kill = async (): Promise<void> => {
      await Promise.all([life.kill(), storeLife?.kill()]);
      await notices.close({ timeoutMs: 0 }).catch(() => {});
    };
    return { notices, kill };
  }

  errorsOf(notices: Notices): Log<NoticesError> {
    const errors = new Log<NoticesError>();
    this.#mayErr.add(notices);
    notices.on('error', errors.add);
    return errors;
  }

  /** Opens by itself when the test ends. */
  gate(): Gate {
    const gate = new Gate();
    this.#gates.push(gate);
    return gate;
  }

  /** A queue name on which keys work, if any does. */
  get keyedQueue(): string {
    return `jobs${typeof this.features.keys === 'object' ? this.features.keys.suffix : ''}`;
  }

  /** Resolves once the broker has answered a request, made after the instance's earlier calls. */
  async roundTrip(notices: Notices): Promise<void> {
    await (this.features.admin ? notices.length('jobs') : notices.dequeue('unused'));
  }

  async takeOne(notices: Notices, queue: string, options?: DequeueOptions): Promise<Message> {
    return (await this.take(notices, queue, 1, options))[0]!;
  }

  /** Dequeues exactly `count`, in as many calls as the broker needs. */
  async take(notices: Notices, queue: string, count: number, options?: DequeueOptions): Promise<Message[]> {
    const messages: Message[] = [];
    while (messages.length < count) {
      const more = await notices.dequeue(queue, { ...options, count: count - messages.length, waitMs: PATIENCE_MS });
      assert.ok(more.length > 0, `Expected ${count} messages on ${queue}, but only ${messages.length} came`);
      messages.push(...more);
    }
    return messages;
  }

  /** Checks that the queue holds just these payloads, and removes them. */
  async assertHolds(notices: Notices, queue: string, expected: readonly unknown[]): Promise<void> {
    const messages = await this.take(notices, queue, expected.length, { autoAck: true });
    const extra = await notices.dequeue(queue, { count: 10, autoAck: true });
    assertSameItems(payloadsOf([...messages, ...extra]), expected);
  }

  /** In order, where the broker keeps one. */
  assertSequence(actual: readonly unknown[], expected: readonly unknown[]): void {
    if (this.features.orderedQueues) assert.deepEqual(actual, expected);
    else assertSameItems(actual, expected);
  }

  /** Waits for the counts to settle at these. A figure left out must be 0; an inexact broker may leave it unknown. */
  async assertCounts(notices: Notices, queue: string, counts: Partial<Stats>): Promise<void> {
    await eventually(async () => {
      const stats = this.features.admin ? await notices.stats(queue) : this.#tracker.stats(queue);
      const expected: Stats = { waiting: 0, processing: 0, delayed: 0, dead: 0, ...counts };
      for (const figure of ['processing', 'delayed', 'dead'] as const) {
        if (!this.features.exactStats && stats[figure] === undefined) expected[figure] = undefined;
      }
      assert.deepEqual(stats, expected);
    });
  }

  /** Waits until the queue has exactly `count` dead letters. */
  dead(notices: Notices, queue: string, count: number): Promise<DeadLetter[]> {
    return eventually(async () => {
      const letters = this.features.deadLetters ? await notices.deadLetters(queue) : this.#tracker.deadLetters(queue);
      assert.equal(letters.length, count, `Expected ${count} dead letters on ${queue}, but found ${letters.length}`);
      return letters;
    });
  }
}
