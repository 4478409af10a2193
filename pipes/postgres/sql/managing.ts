import { deadLetterRef } from '../../../lib/pipe/index.js';
import { BEHIND_KEY, DEAD, EVENT_MS, FIRST_SEQ, INNER_PLPGSQL, NEXT_SEQ, PLPGSQL, READY } from './constants.js';
import { returnPage } from './paging.js';
import { MOST_PENDING, startsWith } from './store.js';

const MOST_SWEPT = 5000;

const sweep = (table: string): string => `
  DELETE FROM ${table} WHERE ctid = ANY (ARRAY(SELECT ctid FROM ${table} WHERE expires <= moment LIMIT ${MOST_SWEPT} FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS swept = ROW_COUNT;
  more := more OR swept = ${MOST_SWEPT};`;

export const managing = `
CREATE OR REPLACE FUNCTION stats(q text) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  PERFORM apply_pending(q, ${MOST_PENDING});
  RETURN (
    SELECT json_build_object(
      'waiting', count(*) FILTER (WHERE state = 'waiting'), 'processing', count(*) FILTER (WHERE state = 'processing'),
      'delayed', count(*) FILTER (WHERE state = 'delayed'), 'dead', count(*) FILTER (WHERE state = 'dead')
    ) FROM (
      SELECT CASE WHEN due = ${DEAD} THEN 'dead' WHEN due > moment OR due = ${BEHIND_KEY} AND not_before > moment THEN 'delayed'
        WHEN (seq, turn) IN (SELECT * FROM leased(q, ${FIRST_SEQ}, moment)) THEN 'processing' ELSE 'waiting' END AS state
      FROM messages WHERE queue = q OFFSET 0
    ) m
  );
END $$;

-- Does for changed keys what one take would, so that page() finds their first messages. It holds the lock for no longer than a take.
CREATE OR REPLACE FUNCTION release_keys(q text, from_change bigint) RETURNS json ${PLPGSQL} AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM messages WHERE queue = q AND due = ${BEHIND_KEY}) THEN RETURN '{"released":0,"next":null}'; END IF;
  SET LOCAL synchronous_commit = off;
  PERFORM lock('take', q);
  RETURN (
    SELECT json_build_object('released', coalesce(released, 0), 'next', CASE WHEN more THEN last_change + 1 END)
    FROM advance_keys(q, from_change, 0)
  );
END $$;

-- A page of the dead letters, or of the waiting messages, after the queue's ttl_ms.
CREATE OR REPLACE FUNCTION page(q text, dead boolean, skip bigint, most bigint) RETURNS text ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  ${returnPage(
    `SELECT m FROM (
      (SELECT m, 0 AS later, seq FROM messages m WHERE dead AND queue = q AND due = ${DEAD} ORDER BY seq LIMIT skip + most)
      UNION ALL (
        SELECT m, 0, seq FROM messages m WHERE NOT dead AND queue = q AND due = ${READY}
          AND (seq, turn) NOT IN (SELECT * FROM leased(q, ${FIRST_SEQ}, moment)) ORDER BY seq LIMIT skip + most
      ) UNION ALL (
        SELECT m, due, seq FROM messages m WHERE NOT dead AND queue = q AND due BETWEEN 1 AND moment ORDER BY due, seq LIMIT skip + most
      )
    ) candidates ORDER BY CASE WHEN NOT dead THEN -(m).priority END, later, seq OFFSET skip LIMIT most`,
    { dated: false },
  )}
END $$;

-- Purges dead letters, or sends them again.
CREATE OR REPLACE FUNCTION clear_dead(q text, redrive boolean, most bigint, ids text[]) RETURNS bigint ${PLPGSQL} AS $$
DECLARE
  cleared bigint;
BEGIN
  WITH gone AS (
    DELETE FROM messages WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM messages WHERE queue = q AND due = ${DEAD} AND
        (ids IS NULL OR id IN (SELECT unnest(ids)) OR id || '${deadLetterRef('', '')}' || seq || '-' || turn IN (SELECT unnest(ids)))
      ORDER BY seq LIMIT most FOR UPDATE SKIP LOCKED
    )) RETURNING *
  ), sent AS (
    INSERT INTO messages (queue, due, seq, turn, redriven, redelivered, id, key, priority, content)
    SELECT q, CASE WHEN key IS NULL THEN ${READY} ELSE ${BEHIND_KEY} END, ${NEXT_SEQ}, (SELECT new_turn()), true, true, id, key, priority, content
    FROM (SELECT * FROM gone WHERE redrive ORDER BY seq) g
  ), changed AS (
    INSERT INTO changed_keys (queue, key) SELECT DISTINCT q, key FROM gone WHERE redrive AND key IS NOT NULL
  )
  SELECT count(*) INTO cleared FROM gone;
  IF redrive THEN PERFORM wake(q); END IF;
  RETURN cleared;
END $$;

CREATE OR REPLACE FUNCTION requeue_expired(q text, older_than_ms bigint) RETURNS int ${PLPGSQL} AS $$
BEGIN
  PERFORM lock('take', q);
  RETURN reclaim(q, ARRAY(SELECT id FROM leases WHERE queue = q AND taken_at <= now_ms() - older_than_ms));
END $$;

-- Flushes a queue, or deletes all of it. It passes over the rows that open transactions have locked, keeps their leases, and returns their ids.
CREATE OR REPLACE FUNCTION clear(q text, everything boolean) RETURNS json ${PLPGSQL} AS $$
BEGIN
  PERFORM lock('take', q);
  PERFORM apply_pending(q, NULL);
  DELETE FROM changed_keys WHERE queue = q;
  DELETE FROM messages WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM messages WHERE queue = q AND (everything OR due <> ${DEAD}) FOR UPDATE SKIP LOCKED
  ));
  DELETE FROM leases WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM leases WHERE queue = q AND NOT seqs && ARRAY(SELECT seq FROM messages WHERE queue = q AND due = ${READY})
    FOR UPDATE SKIP LOCKED
  ));
  DELETE FROM dedupe WHERE ctid = ANY (ARRAY(SELECT ctid FROM dedupe WHERE queue = q FOR UPDATE SKIP LOCKED));
  IF everything THEN
    DELETE FROM bindings WHERE namespace = split_part(q, E'\\t', 1) AND queue = q;
    DELETE FROM queues WHERE queue = q;
    DELETE FROM key_settings WHERE queue = q;
    DELETE FROM key_holds WHERE queue = q;
    DELETE FROM totals WHERE summed IN (false, true) AND queue = q;
  ELSE
    UPDATE queues SET flushed_seq = nextval('seq') WHERE queue = q;
  END IF;
  RETURN to_json(ARRAY(SELECT id FROM messages WHERE queue = q AND due = ${READY} AND (seq, turn) IN (SELECT * FROM leased(q, ${FIRST_SEQ}, 0))));
END $$;

-- A send in a user's transaction does not list its queue, since others would wait for that row. So this also skips through messages.
CREATE OR REPLACE FUNCTION queue_names(space text) RETURNS json ${PLPGSQL} AS $$
BEGIN
  RETURN (
    WITH RECURSIVE used (name) AS (
      SELECT (space || E'\\t') COLLATE "C"
      UNION ALL SELECT (SELECT min(queue) FROM messages WHERE queue > name AND queue < space || E'\\n') FROM used WHERE name IS NOT NULL
    )
    SELECT coalesce(json_agg(name), '[]') FROM (TABLE used UNION SELECT queue FROM queues) n WHERE name > space || E'\\t' AND name < space || E'\\n'
  );
END $$;

-- Deletes some expired entries, and some of what such entries owned. Returns whether there is more.
CREATE OR REPLACE FUNCTION sweep_store(moment bigint) RETURNS boolean ${INNER_PLPGSQL} AS $$
DECLARE
  expired int; owned int; emptied int;
BEGIN
  WITH gone AS (
    DELETE FROM store WHERE ctid = ANY (ARRAY(SELECT ctid FROM store WHERE expires <= moment LIMIT ${MOST_SWEPT} FOR UPDATE SKIP LOCKED))
    RETURNING queue, owns
  ), left_over AS (
    INSERT INTO orphans (queue, prefix) SELECT queue, unnest(owns) FROM gone
  )
  SELECT count(*) INTO expired FROM gone;
  DELETE FROM store WHERE ctid = ANY (ARRAY(
    SELECT place FROM (SELECT * FROM orphans ORDER BY seq LIMIT ${MOST_SWEPT}) o, LATERAL (
      SELECT ctid AS place FROM store WHERE queue = o.queue AND ${startsWith('o.prefix')} FOR UPDATE SKIP LOCKED
    ) s LIMIT ${MOST_SWEPT}
  ));
  GET DIAGNOSTICS owned = ROW_COUNT;
  DELETE FROM orphans WHERE ctid = ANY (ARRAY(
    SELECT place FROM (SELECT ctid AS place, * FROM orphans ORDER BY seq LIMIT ${MOST_SWEPT}) o
    WHERE (SELECT true FROM store WHERE queue = o.queue AND ${startsWith('o.prefix')} LIMIT 1) IS NULL
  ));
  GET DIAGNOSTICS emptied = ROW_COUNT;
  RETURN greatest(expired, owned, emptied) = ${MOST_SWEPT};
END $$;

-- Deletes some of what has expired, and returns whether there is more. One process sweeps at a time.
CREATE OR REPLACE FUNCTION sweep() RETURNS boolean ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
  more boolean := false;
  swept int;
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtextextended(current_schema() || ' sweep', 0)) THEN RETURN false; END IF;
  SET LOCAL synchronous_commit = off;
  UPDATE events SET expires = moment + ${EVENT_MS} WHERE expires IS NULL;
  ${['events', 'receipts', 'dedupe'].map(sweep).join('')}
  more := sweep_store(moment) OR more;
  RETURN sum_totals() OR more;
END $$;

-- Applies some pending commits, for queues that nobody is using, and returns whether there may be more.
-- It is no part of sweep(), which would keep a queue's lock for too long.
CREATE OR REPLACE FUNCTION sweep_pending() RETURNS boolean ${PLPGSQL} AS $$
DECLARE
  q text := (SELECT min(queue) FROM pending_commits);
BEGIN
  RETURN q IS NOT NULL AND apply_pending(q, ${MOST_PENDING}) > 0;
END $$;
`;
