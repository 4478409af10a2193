import { BEHIND_KEY, FIELD, PLPGSQL, REPLY_BYTES, ROW } from './constants.js';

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

CREATE OR REPLACE FUNCTION read_totals(q text) RETURNS json ${PLPGSQL} AS $$
BEGIN
  RETURN (
    SELECT json_build_object('finished', coalesce(sum(finished), 0), 'failed', coalesce(sum(failed), 0))
    FROM totals WHERE summed IN (false, true) AND queue = q
  );
END $$;

-- As page(), for the delayed messages or the leased ones. Each row starts with its due time, or 0.
CREATE OR REPLACE FUNCTION page_of_state(q text, delayed boolean, skip bigint, most bigint) RETURNS text ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
  reply text := coalesce((SELECT ttl_ms::text FROM queues WHERE queue = q), '');
  held bigint[]; held_turns int[];
  found_rows text[];
  bytes bigint := 0;
  one record;
BEGIN
  SELECT array_agg(seq), array_agg(turn) INTO held, held_turns FROM leased(q, 0, moment) WHERE NOT delayed;
  FOR one IN
    SELECT m, due_at FROM (
      (SELECT m, due AS due_at, seq FROM messages m WHERE delayed AND queue = q AND due > moment ORDER BY due, seq LIMIT skip + most)
      -- The queue is named as messages_delayed_behind_key has it, so that this passes over those that only wait for their key.
      UNION ALL SELECT m, not_before, seq FROM messages m WHERE delayed AND due = ${BEHIND_KEY} AND not_before > moment
        AND queue || E'\\t' || id >= q || E'\\t' AND queue || E'\\t' || id < q || E'\\n'
      UNION ALL SELECT m, 0, seq FROM messages m WHERE ctid = ANY (ARRAY(SELECT place FROM find(q, held, held, held_turns)))
    ) candidates ORDER BY due_at, seq OFFSET skip LIMIT most
  LOOP
    found_rows := found_rows || (one.due_at || ${FIELD} || pack(one.m));
    bytes := bytes + octet_length((one.m).content);
    EXIT WHEN bytes > ${REPLY_BYTES};
  END LOOP;
  RETURN array_to_string(reply || found_rows, ${ROW});
END $$;
`;
