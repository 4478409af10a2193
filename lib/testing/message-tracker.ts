import type { DeadLetter } from '../index.js';
import { PayloadCodec } from '../message/codec.js';
import { DeadLetterView } from '../message/stored.js';
import type { Disposition, Outcome, Pipe, Stats } from '../pipe/index.js';
import { withConnections, withConsumers } from './overrides.js';

type State = { is: 'queued'; dueAt: number } | { is: 'processing' | 'acknowledged' } | { is: 'dead'; letter: DeadLetter };

const queued = (delayMs: number): State => ({ is: 'queued', dueAt: Date.now() + delayMs });
const succeeded = <T>(items: readonly T[], outcomes: readonly Outcome[]): T[] =>
  items.filter((_, index) => !outcomes.some((outcome) => outcome.index === index));

/**
 * Follows each message through the sends, takes and dispositions that a pipe confirms.
 * The suite asks it for counts and dead letters where the pipe has no facet to read them with.
 */
export class MessageTracker {
  readonly #queues = new Map<string, Map<string, State>>();

  watch(pipe: Pipe): Pipe {
    const watchingSends = withConnections(pipe, (connection) => ({
      send: async (batch, request) => {
        const outcomes = await connection.send(batch, request);
        for (const { queue, id, delayMs } of succeeded(batch, outcomes)) {
          // A consumer may have taken it before the send was confirmed.
          if (queue !== undefined && !this.#states(queue).has(id)) this.#states(queue).set(id, queued(delayMs));
        }
        return outcomes;
      },
    }));
    return withConsumers(watchingSends, (consumer, queue) => ({
      take: async (max, waitMs, signal) => {
        const deliveries = await consumer.take(max, waitMs, signal);
        for (const { id } of deliveries) this.#states(queue).set(id, { is: 'processing' });
        return deliveries;
      },
      settle: async (dispositions, request) => {
        const states = this.#states(queue);
        const before = new Map(dispositions.map(({ delivery: { id } }) => [id, states.get(id)]));
        const outcomes = await consumer.settle(dispositions, request);
        for (const disposition of succeeded(dispositions, outcomes)) {
          const { id } = disposition.delivery;
          // Likewise, it may have been taken again meanwhile.
          if (disposition.kind !== 'renew' && states.get(id) === before.get(id)) states.set(id, stateAfter(disposition, queue));
        }
        return outcomes;
      },
    }));
  }

  stats(queue: string): Stats {
    const counts = { waiting: 0, processing: 0, delayed: 0, dead: 0 };
    for (const state of this.#states(queue).values()) {
      if (state.is === 'queued') counts[state.dueAt > Date.now() ? 'delayed' : 'waiting']++;
      else if (state.is !== 'acknowledged') counts[state.is]++;
    }
    return counts;
  }

  deadLetters(queue: string): DeadLetter[] {
    return [...this.#states(queue).values()].flatMap((state) => (state.is === 'dead' ? state.letter : []));
  }

  #states(queue: string): Map<string, State> {
    if (!this.#queues.has(queue)) this.#queues.set(queue, new Map());
    return this.#queues.get(queue)!;
  }
}

function stateAfter(disposition: Disposition, queue: string): State {
  if (disposition.kind === 'ack') return { is: 'acknowledged' };
  if (disposition.kind !== 'deadLetter') return queued(disposition.kind === 'retry' ? disposition.delayMs : 0);
  return { is: 'dead', letter: new DeadLetterView(queue, { ...disposition.delivery, ...disposition.failure }, new PayloadCodec()) };
}
