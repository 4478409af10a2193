import { BEHIND_KEY, DEAD, FIRST_SEQ, INNER_PLPGSQL, LEVEL, MOST_PROMOTED, PLPGSQL, READY, STARTED } from './constants.js';
import { returnPage } from './paging.js';

// Messages with a key, by the rules of lib/pipe/keys.ts. A key's rows are BEHIND_KEY, in the order of their `seq`. A review of the
// key makes as many of them READY as it has places, and each keeps its former `seq` in `key_seq`. A row that comes back goes
// behind its key again. If it has started, it is ahead of all others there, and holds a place.

/** The SQL for the rows of key `k`, as the index `messages_by_key` has them. */
const OF_KEY = `queue || E'\\t' || key = q || E'\\t' || k AND key IS NOT NULL AND due <> ${DEAD}`;
/** The SQL for the delayed rows that are behind their keys, as the index `messages_delayed_by_time` has them. */
export const DELAYED_BEHIND_KEY = `queue || E'\\t' = q || E'\\t' AND due = ${BEHIND_KEY} AND not_before IS NOT NULL`;
/** The same for key `k`, as the index `messages_delayed_by_key` has them. */
const DELAYED_OF_KEY = `key || E'\\t' || queue = k || E'\\t' || q AND due = ${BEHIND_KEY} AND not_before IS NOT NULL`;
const IS_LEASED = `(seq, turn) IN (SELECT * FROM leased(q, ${FIRST_SEQ}, 0))`;
// The `seq` of every row that has started is below this.
const UNSTARTED = `-${STARTED} / 2`;

/** The SQL for the `seq` of a row that goes back behind its key unstarted. One that an earlier release made ready counts as started. */
export const FORMER_SEQ = `coalesce(key_seq, seq - ${STARTED})`;
export const STARTED_SEQ = `CASE WHEN key_seq > ${UNSTARTED} THEN key_seq - ${STARTED} ELSE ${FORMER_SEQ} END`;

export const keys = `
-- Up to "most" of a key's unstarted rows that are due, in order. A delayed one holds up the rest of its priority.
CREATE OR REPLACE FUNCTION startable(q text, k text, most bigint, OUT places tid[], OUT first_seq bigint) ${INNER_PLPGSQL} AS $$
DECLARE
  from_seq bigint := ${UNSTARTED};
  one record;
BEGIN
  WHILE most > 0 AND from_seq IS NOT NULL LOOP
    one := NULL;
    FOR one IN SELECT ctid, seq, not_before FROM messages WHERE ${OF_KEY} AND due = ${BEHIND_KEY} AND seq >= from_seq ORDER BY seq LIMIT most LOOP
      EXIT WHEN one.not_before IS NOT NULL;
      places := places || one.ctid;
      first_seq := coalesce(first_seq, one.seq);
      most := most - 1;
    END LOOP;
    from_seq := CASE WHEN one.not_before IS NOT NULL THEN (one.seq & -${LEVEL}) + ${LEVEL} END;
  END LOOP;
END $$;

-- The rows to make ready, if the key has this many places. "alone" says that it has no ready row yet.
CREATE OR REPLACE FUNCTION next_of_key(q text, k text, places bigint, OUT chosen tid[], OUT alone boolean) ${INNER_PLPGSQL} AS $$
DECLARE
  under_way int; resting int; newest bigint; fresh record;
BEGIN
  FOR look IN 1 .. 2 LOOP
    SELECT count(*) FILTER (WHERE due <> ${BEHIND_KEY}), count(*) FILTER (WHERE due = ${BEHIND_KEY}), max(key_seq) FILTER (WHERE due <> ${BEHIND_KEY}),
      array_agg(ctid) FILTER (WHERE due = ${BEHIND_KEY} AND not_before IS NULL)
    INTO under_way, resting, newest, chosen FROM messages WHERE ${OF_KEY} AND (due = ${BEHIND_KEY}, seq) < (true, ${UNSTARTED});
    fresh := startable(q, k, greatest(least(places - under_way - resting, ${MOST_PROMOTED}), (newest > ${UNSTARTED})::int));
    EXIT WHEN look = 2 OR (under_way > places OR under_way + resting > places AND newest > ${UNSTARTED} OR fresh.first_seq < newest) IS NOT TRUE;
    -- Too many are ready, or one that is behind the key should come before them. Those that nobody has taken go back.
    UPDATE messages SET due = ${BEHIND_KEY}, seq = ${FORMER_SEQ}, not_before = NULL WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM messages WHERE ${OF_KEY} AND (due = ${BEHIND_KEY}, seq) < (true, ${FIRST_SEQ}) AND NOT ${IS_LEASED} FOR UPDATE SKIP LOCKED
    ));
    EXIT WHEN NOT FOUND;
  END LOOP;
  alone := under_way = 0;
  chosen := chosen[: least(places - under_way, ${MOST_PROMOTED})] || fresh.places[: least(places - under_way - resting, ${MOST_PROMOTED})];
END $$;

-- Makes ready what these keys have places for. A row that had to wait joins the queue where its key was freed, or at the back.
-- "lowest" is the lowest such position. Keys that it has no time for are left to the next review, and "more" says so.
CREATE OR REPLACE FUNCTION review_keys(
  q text, keys text[], freed bigint[], OUT released int, OUT lowest bigint, OUT more boolean
) ${INNER_PLPGSQL} AS $$
DECLARE
  one record; its record; chosen tid[] := '{}'; positions bigint[] := '{}'; left_over text[];
BEGIN
  FOR one IN
    SELECT k, freed_seq, CASE WHEN EXISTS (SELECT FROM key_holds WHERE queue = q AND key = k AND until > now_ms()) THEN 0 ELSE coalesce(
      (SELECT concurrency FROM key_settings WHERE queue = q AND key = k), (SELECT key_concurrency FROM queues WHERE queue = q), 1
    ) END AS places FROM unnest(keys, freed) c (k, freed_seq)
  LOOP
    IF cardinality(chosen) < ${2 * MOST_PROMOTED} THEN
      its := next_of_key(q, one.k, one.places);
      FOR i IN 1 .. coalesce(cardinality(its.chosen), 0) LOOP
        chosen[cardinality(chosen) + 1] := its.chosen[i];
        positions[cardinality(chosen)] := CASE WHEN i = 1 AND its.alone THEN coalesce(one.freed_seq, 0) ELSE nextval('seq') END;
      END LOOP;
      CONTINUE WHEN (cardinality(its.chosen) >= ${MOST_PROMOTED}) IS NOT TRUE;
    END IF;
    left_over := left_over || one.k;
  END LOOP;
  more := left_over IS NOT NULL;
  IF more THEN INSERT INTO changed_keys (queue, key, freed) SELECT q, unnest(left_over), true; END IF;
  WITH moved AS (
    UPDATE messages SET due = ${READY}, key_seq = seq, seq = greatest(seq & (${LEVEL} - 1), at) - priority * ${LEVEL}, turn = (SELECT new_turn())
    FROM unnest(chosen, positions) c (place, at) WHERE ctid = place RETURNING seq
  )
  SELECT count(*), min(seq & (${LEVEL} - 1)) INTO released, lowest FROM moved;
END $$;

-- Ends some of the keys' delays and holds that are due, and reviews some of the keys that have changed.
CREATE OR REPLACE FUNCTION advance_keys(
  q text, from_change bigint, from_due bigint, OUT more boolean, OUT last_change bigint, OUT released int, OUT lowest bigint
) ${INNER_PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
  ended int := 0; changes int; keys text[]; freed_seqs bigint[];
BEGIN
  IF EXISTS (SELECT FROM messages WHERE ${DELAYED_BEHIND_KEY} AND not_before BETWEEN from_due AND moment)
    OR EXISTS (SELECT FROM key_holds WHERE queue || E'\\t' = q || E'\\t' AND until BETWEEN from_due AND moment) THEN
    WITH ripe AS MATERIALIZED (
      SELECT ctid, key, not_before FROM messages WHERE ${DELAYED_BEHIND_KEY} AND not_before BETWEEN from_due AND moment
      ORDER BY not_before LIMIT ${MOST_PROMOTED}
    ), due AS (
      UPDATE messages SET not_before = NULL WHERE ctid = ANY (ARRAY(SELECT ctid FROM ripe))
    ), over AS (
      DELETE FROM key_holds WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM key_holds WHERE queue || E'\\t' = q || E'\\t' AND until BETWEEN from_due AND moment ORDER BY until LIMIT ${MOST_PROMOTED}
      )) RETURNING key, until
    )
    INSERT INTO changed_keys (queue, key, freed) SELECT q, key, true FROM (SELECT key, not_before FROM ripe UNION ALL TABLE over ORDER BY 2) e;
    GET DIAGNOSTICS ended = ROW_COUNT;
  ELSIF NOT EXISTS (SELECT FROM changed_keys WHERE queue = q AND seq >= from_change) THEN
    more := false;
    RETURN;
  END IF;
  WITH changed AS (
    DELETE FROM changed_keys WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM changed_keys WHERE queue = q AND seq >= from_change ORDER BY seq LIMIT ${MOST_PROMOTED}
    )) RETURNING *
  )
  SELECT sum(n), max(last), array_agg(key ORDER BY last), array_agg(freed_seq ORDER BY last) INTO changes, last_change, keys, freed_seqs
  FROM (SELECT key, count(*) AS n, max(seq) AS last, max(seq) FILTER (WHERE freed) AS freed_seq FROM changed GROUP BY key) c;
  SELECT r.released, r.lowest, r.more OR greatest(changes, ended) >= ${MOST_PROMOTED} INTO released, lowest, more FROM review_keys(q, keys, freed_seqs) r;
END $$;

-- The caller holds the queue's lock.
CREATE OR REPLACE FUNCTION add_holds(q text, keys text[], why text, ms bigint) RETURNS void ${INNER_PLPGSQL} AS $$
BEGIN
  INSERT INTO key_holds SELECT DISTINCT q, unnest(keys), why, coalesce((SELECT now_ms()) + ms, -(${FIRST_SEQ}))
  ON CONFLICT (queue, key, reason) DO UPDATE SET until = greatest(key_holds.until, excluded.until);
END $$;

-- After a change that must hold for the very next take.
CREATE OR REPLACE FUNCTION review_key(q text, k text) RETURNS void ${INNER_PLPGSQL} AS $$
BEGIN
  PERFORM review_keys(q, ARRAY[k], ARRAY[nextval('seq')]), wake(q);
END $$;

-- With a null "ms", for ever.
CREATE OR REPLACE FUNCTION hold_key(q text, k text, why text, ms bigint) RETURNS void ${PLPGSQL} AS $$
BEGIN
  PERFORM lock('take', q);
  IF why = 'paused' THEN PERFORM list_queue(q); END IF;
  PERFORM add_holds(q, ARRAY[k], why, ms);
  PERFORM review_key(q, k);
END $$;

-- With a null "k", for every key.
CREATE OR REPLACE FUNCTION end_hold(q text, k text, why text) RETURNS void ${PLPGSQL} AS $$
BEGIN
  PERFORM lock('take', q);
  IF k IS NULL THEN
    WITH ended AS (DELETE FROM key_holds WHERE queue = q AND reason = why RETURNING key)
    INSERT INTO changed_keys (queue, key, freed) SELECT q, key, true FROM ended;
    PERFORM wake(q);
  ELSE
    DELETE FROM key_holds WHERE queue = q AND key = k AND reason = why;
    IF FOUND THEN PERFORM review_key(q, k); END IF;
  END IF;
END $$;

CREATE OR REPLACE FUNCTION configure_key(q text, k text, places bigint) RETURNS void ${PLPGSQL} AS $$
BEGIN
  PERFORM lock('take', q);
  DELETE FROM key_settings WHERE queue = q AND key = k;
  IF places IS NOT NULL THEN
    PERFORM list_queue(q);
    INSERT INTO key_settings VALUES (q, k, places);
  END IF;
  PERFORM review_key(q, k);
END $$;

CREATE OR REPLACE FUNCTION configure_queue(q text, most bigint, ttl bigint, places bigint) RETURNS void ${PLPGSQL} AS $$
BEGIN
  IF coalesce(places, 1) <> coalesce((SELECT key_concurrency FROM queues WHERE queue = q), 1) THEN
    PERFORM lock('take', q);
    INSERT INTO changed_keys (queue, key) SELECT DISTINCT q, key FROM messages WHERE queue = q AND due > ${DEAD} AND key IS NOT NULL;
    PERFORM wake(q);
  END IF;
  INSERT INTO queues (queue, max_length, ttl_ms, key_concurrency) VALUES (q, most, ttl, places)
  ON CONFLICT (queue) DO UPDATE SET max_length = most, ttl_ms = ttl, key_concurrency = places;
END $$;

CREATE OR REPLACE FUNCTION read_key(q text, k text) RETURNS json ${PLPGSQL} AS $$
BEGIN
  RETURN json_strip_nulls(json_build_object(
    'concurrency', (SELECT concurrency FROM key_settings WHERE queue = q AND key = k),
    'paused', EXISTS (SELECT FROM key_holds WHERE queue = q AND key = k AND reason = 'paused' AND until > now_ms())
  ));
END $$;

CREATE OR REPLACE FUNCTION limited_keys(q text, most int) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN to_json(ARRAY(
    SELECT json_build_object('key', key, 'until', until) FROM key_holds
    WHERE queue || E'\\t' = q || E'\\t' AND until > moment AND reason = 'limited' ORDER BY until LIMIT most
  ));
END $$;

CREATE OR REPLACE FUNCTION key_stats(q text, k text) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN (
    SELECT json_build_object(
      'waiting', count(*) FILTER (WHERE NOT running AND NOT delayed), 'processing', count(*) FILTER (WHERE running),
      'delayed', count(*) FILTER (WHERE delayed), 'dead', (SELECT count(*) FROM messages WHERE queue || E'\\t' || key = q || E'\\t' || k AND key IS NOT NULL AND due = ${DEAD})
    ) FROM (
      SELECT due = ${READY} AND ${IS_LEASED} AS running, (due = ${BEHIND_KEY} AND not_before > moment) IS TRUE AS delayed FROM messages WHERE ${OF_KEY} OFFSET 0
    ) m
  );
END $$;

CREATE OR REPLACE FUNCTION largest_keys(q text, most int) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN to_json(ARRAY(
    SELECT json_build_object('key', key, 'waiting', total - running, 'processing', running) FROM (
      SELECT key, count(*) FILTER (WHERE (due = ${BEHIND_KEY} AND not_before > moment) IS NOT TRUE) AS total,
        count(*) FILTER (WHERE due = ${READY} AND ${IS_LEASED}) AS running
      FROM messages WHERE queue = q AND due BETWEEN ${BEHIND_KEY} AND ${READY} AND key IS NOT NULL GROUP BY key
    ) c ORDER BY total DESC, key LIMIT most
  ));
END $$;

-- As page_of_state().
CREATE OR REPLACE FUNCTION page_of_key(q text, k text, state text, skip bigint, most bigint) RETURNS text ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  ${returnPage(
    `SELECT m, due_at FROM (
      SELECT m, 0 AS due_at, ${FORMER_SEQ} AS rank FROM messages m
      WHERE state <> 'delayed' AND ${OF_KEY} AND (due = ${BEHIND_KEY}, seq) < (true, ${FIRST_SEQ}) AND ${IS_LEASED} = (state = 'running')
      UNION ALL SELECT m, 0, seq FROM messages m
      WHERE state = 'waiting' AND ${OF_KEY} AND due = ${BEHIND_KEY} AND seq < ${UNSTARTED} AND (not_before > moment) IS NOT TRUE
      UNION ALL (
        SELECT m, 0, seq FROM messages m
        WHERE state = 'waiting' AND ${OF_KEY} AND due = ${BEHIND_KEY} AND seq >= ${UNSTARTED} AND (not_before > moment) IS NOT TRUE
        ORDER BY seq LIMIT skip + most
      )
      UNION ALL (
        SELECT m, not_before, seq FROM messages m WHERE state = 'delayed' AND ${DELAYED_OF_KEY} AND not_before > moment
        ORDER BY not_before, seq LIMIT skip + most
      )
    ) candidates ORDER BY due_at, CASE WHEN state = 'waiting' THEN -(m).priority END, rank OFFSET skip LIMIT most`,
    { dated: true },
  )}
END $$;

-- It looks as far into the key's delayed and unstarted rows as there are ids.
CREATE OR REPLACE FUNCTION flush_key(q text, k text, ids text[]) RETURNS text ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  PERFORM lock('take', q);
  DELETE FROM messages WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM (
      SELECT ctid, id FROM messages WHERE ${OF_KEY} AND (due = ${BEHIND_KEY}, seq) < (true, ${UNSTARTED}) AND NOT (due = ${READY} AND ${IS_LEASED})
      UNION ALL (
        SELECT ctid, id FROM messages WHERE ${OF_KEY} AND due = ${BEHIND_KEY} AND seq >= ${UNSTARTED} AND (not_before > moment) IS NOT TRUE
        ORDER BY seq LIMIT cardinality(ids)
      )
      UNION ALL (SELECT ctid, id FROM messages WHERE ${DELAYED_OF_KEY} AND not_before > moment ORDER BY not_before, seq LIMIT cardinality(ids))
    ) candidates WHERE id IN (SELECT unnest(ids)) IS TRUE
  ));
  UPDATE messages SET flushed = true WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM messages
    WHERE ${OF_KEY} AND (due = ${BEHIND_KEY}, seq) < (true, ${FIRST_SEQ}) AND NOT flushed AND ${IS_LEASED} AND id IN (SELECT unnest(ids)) IS TRUE
    FOR UPDATE SKIP LOCKED
  ));
  PERFORM review_key(q, k);
  RETURN '';
END $$;
`;
