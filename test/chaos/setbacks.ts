import { setTimeout as sleep } from 'node:timers/promises';
import { beginLagging, beginUnflushed } from '../servers/postgres-losses.js';
import type { PostgresServer } from '../servers/postgres.js';
import type { Actor } from './actor.js';

/** Faults in which PostgreSQL forgets its last commits. What it confirms afterwards must still be safe. */
export const SETBACKS = { 'failover to a lagging replica': beginLagging, 'unflushed WAL lost': beginUnflushed };

export type Setback = keyof typeof SETBACKS;

interface Stage {
  server: PostgresServer;
  producers: Actor[];
  workers: Actor[];
  /** From 0 to 1. */
  severity: number;
  note: (line: 'forgetting' | 'remembering') => void;
}

/** Resolves with the server that has taken over. */
export async function setBack(setback: Setback, { server, producers, workers, severity, note }: Stage): Promise<PostgresServer> {
  const everyone = [...producers, ...workers];
  const lostMs = 300 + severity * 400;
  const loss = await SETBACKS[setback](server, () => note('forgetting'));
  await sleep(lostMs);
  for (const { proxy } of everyone) proxy.refuse();
  const successor = await loss.strike();
  // All that the old server confirmed is in the ledger before the line, and all that its successor confirms comes after.
  await Promise.all(everyone.map((actor) => actor.flush()));
  note('remembering');
  for (const { proxy } of everyone) proxy.retarget(successor.port);
  // Producers return first, so that what workers still have to settle meets new messages in the places of the forgotten ones.
  for (const { proxy } of producers) proxy.restore();
  await sleep(2 * lostMs);
  for (const { proxy } of workers) proxy.restore();
  return successor;
}
