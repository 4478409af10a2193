import { HIGHEST_PRIORITY } from '../../../lib/pipe/index.js';
import { BEHIND_KEY, FIRST_SEQ, LEVEL, PLPGSQL, READY, STARTED } from './constants.js';
import { DELAYED_BEHIND_KEY } from './keys.js';
import { returnPage } from './paging.js';
import { MOST_PENDING } from './store.js';

const MOST_SUMMED = 5000;

export const inspecting = `
-- Returns whether there is more to add up.
CREATE OR REPLACE FUNCTION sum_totals() RETURNS boolean ${PLPGSQL} AS $$
DECLARE
  added bigint;
BEGIN
  WITH fresh AS (
    DELETE FROM totals WHERE ctid = ANY (ARRAY(SELECT ctid FROM totals WHERE NOT summed LIMIT ${MOST_SUMMED} FOR UPDATE SKIP LOCKED)) RETURNING *
  ), earlier AS (
    DELETE FROM totals WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM totals WHERE summed AND queue = ANY (ARRAY(SELECT DISTINCT queue FROM fresh)) FOR UPDATE SKIP LOCKED
    )) RETURNING *
  ), sums AS (
    INSERT INTO totals SELECT queue, sum(finished), sum(failed), true FROM (TABLE fresh UNION ALL TABLE earlier) t GROUP BY queue
  )
  SELECT count(*) INTO added FROM fresh;
  RETURN added = ${MOST_SUMMED};
END $$;

CREATE OR REPLACE FUNCTION read_activity(q text) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
  oldest bigint;
BEGIN
  -- The first waiting row of each priority: of those that are ready, those behind their keys, and those that have started there.
  SELECT min(substring(head FROM '^\\{"at":(\\d+)')::bigint) INTO oldest FROM (
    SELECT head FROM (VALUES (${READY}, 0), (${BEHIND_KEY}, 0), (${BEHIND_KEY}, ${STARTED})) v (its_due, shift),
      generate_series(-${HIGHEST_PRIORITY}, ${HIGHEST_PRIORITY}) level, LATERAL (
        SELECT substr(content, 1, 30) AS head FROM messages
        WHERE queue = q AND due = its_due AND seq >= level * ${LEVEL} - shift AND seq < (level + 1) * ${LEVEL} - shift
          AND (not_before > moment) IS NOT TRUE AND (due = ${BEHIND_KEY} OR (seq, turn) NOT IN (SELECT * FROM leased(q, ${FIRST_SEQ}, moment)))
        ORDER BY seq LIMIT 1
      ) m
    UNION ALL (SELECT substr(content, 1, 30) FROM messages WHERE queue = q AND due BETWEEN 1 AND moment ORDER BY due, seq LIMIT 1)
  ) firsts;
  RETURN (
    SELECT json_build_object('finished', coalesce(sum(finished), 0), 'failed', coalesce(sum(failed), 0), 'nextCreatedAt', oldest)
    FROM totals WHERE summed IN (false, true) AND queue = q
  );
END $$;

-- Unlike stats(), it passes over dead letters and what is due later, and stops at "most".
CREATE OR REPLACE FUNCTION read_demand(q text, most bigint) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  PERFORM apply_pending(q, ${MOST_PENDING});
  -- One statement, so that a message which changes its state is counted once.
  RETURN (
    WITH leases AS MATERIALIZED (SELECT * FROM leased(q, ${FIRST_SEQ}, moment))
    SELECT json_build_object(
      'running', (SELECT count(*) FROM (SELECT array_agg(seq) AS seqs, array_agg(turn) AS turns FROM leases) l, find(q, seqs, seqs, turns)),
      'waiting', (
        SELECT count(*) FROM (
          SELECT FROM messages WHERE queue = q AND due BETWEEN ${BEHIND_KEY} AND moment
            AND (due <> ${BEHIND_KEY} OR (not_before > moment) IS NOT TRUE) AND (seq, turn) NOT IN (TABLE leases)
            AND (key IS NULL OR key NOT IN (SELECT h.key FROM key_holds h WHERE h.queue = q AND reason = 'paused' AND until > moment))
          LIMIT most
        ) m
      )
    )
  );
END $$;

-- As page(), for the delayed messages or the leased ones. Each row starts with its due time, or 0.
CREATE OR REPLACE FUNCTION page_of_state(q text, delayed boolean, skip bigint, most bigint) RETURNS text ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
  held bigint[]; held_turns int[];
BEGIN
  SELECT array_agg(seq), array_agg(turn) INTO held, held_turns FROM leased(q, ${FIRST_SEQ}, moment) WHERE NOT delayed;
  ${returnPage(
    `SELECT m, due_at FROM (
      (SELECT m, due AS due_at, seq FROM messages m WHERE delayed AND queue = q AND due > moment ORDER BY due, seq LIMIT skip + most)
      UNION ALL (SELECT m, not_before, seq FROM messages m WHERE delayed AND ${DELAYED_BEHIND_KEY} AND not_before > moment ORDER BY not_before, seq LIMIT skip + most)
      UNION ALL SELECT m, 0, seq FROM messages m WHERE ctid = ANY (ARRAY(SELECT place FROM find(q, held, held, held_turns)))
    ) candidates ORDER BY due_at, seq OFFSET skip LIMIT most`,
    { dated: true },
  )}
END $$;
`;
