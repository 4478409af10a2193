/** Values of `messages.due` that are not times. A message that is out on a lease is still `READY`. */
export const READY = 0;
export const BEHIND_KEY = -1;
export const DEAD = -2;

/** A row's `seq` is a value of the sequence less its priority times this, so that one index gives both orders. It fits a JavaScript number. */
export const LEVEL_SIZE = 2 ** 46;
export const LEVEL = `${LEVEL_SIZE}::bigint`;
/** This is taken off the `seq` of a row that has started and is behind its key again. */
export const STARTED = `${2n ** 60n}::bigint`;
export const FIRST_SEQ = '-9223372036854775807';
/** The SQL for a `seq` at the back of a row's priority. */
export const NEXT_SEQ = `nextval('seq') - priority * ${LEVEL}`;

/** How many delayed messages, and how many keys, one take makes ready. */
export const MOST_PROMOTED = 1000;

/** The SQL for the separators of wire.ts. */
export const [COLUMN, ROW, FIELD] = [`E'\\x1d'`, `E'\\x1e'`, `E'\\x1f'`];

/** The most text that one reply carries, beyond its first message. */
export const REPLY_BYTES = 8 * 1024 * 1024;

/** How long a broadcast stays for a subscriber that is cut off. */
export const EVENT_MS = 60_000;

/** How long to wait for a row. Another of the pipe's statements commits sooner, so what outlasts it is a user's open transaction. Lib repeats the call. */
export const LOCK_WAIT = '50ms';

/**
 * How each function runs. A queue's statistics are always out of date, so the planner is left no choice but the index.
 * The settings last for the call alone, so they reach neither a user's transaction nor a pooler's next client.
 */
export const PLPGSQL = `LANGUAGE plpgsql SET search_path FROM CURRENT
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off`;

/** For a function that only others call. It runs with their settings, since making them again costs as much as a small statement. */
export const INNER_PLPGSQL = 'LANGUAGE plpgsql';
