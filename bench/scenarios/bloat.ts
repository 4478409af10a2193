import type { Scenario } from '../contract.js';
import { drain } from './queues.js';

/** Drains while an unrelated PostgreSQL transaction stays open, so that no deleted row can be cleaned up. */
export const bloat: Scenario = async (client, setup, job) => {
  const other = new (await import('pg')).default.Client(setup.url);
  await other.connect();
  await other.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()');
  return drain(client, setup, job);
};
