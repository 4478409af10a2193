import { BEHIND_KEY, FIELD, PLPGSQL, REPLY_BYTES, ROW } from './tables.js';

const MOST_SUMMED = 5000;

export const inspecting = `
-- What finished and failed. Each settlement adds a row, so that none waits for another's lock, and a sweep adds them up.
CREATE TABLE totals (
  queue text COLLATE "C" NOT NULL,
  finished bigint NOT NULL,
  failed bigint NOT NULL,
  summed boolean NOT NULL DEFAULT false
) WITH (vacuum_truncate = false);
CREATE INDEX ON totals (summed, queue);
-- With no primary key, a publication for all tables would make every DELETE fail.
ALTER TABLE totals REPLICA IDENTITY FULL;

-- Returns whether there is more to add up.
CREATE FUNCTION sum_totals() RETURNS boolean ${PLPGSQL} AS $$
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

CREATE FUNCTION read_totals(q text) RETURNS json ${PLPGSQL} AS $$
BEGIN
  RETURN (
    SELECT json_build_object('finished', coalesce(sum(finished), 0), 'failed', coalesce(sum(failed), 0))
    FROM totals WHERE summed IN (false, true) AND queue = q
  );
END $$;

-- As page(), for the delayed messages or the leased ones. Each row starts with its due time, or 0.
CREATE FUNCTION page_of_state(q text, delayed boolean, skip bigint, most bigint) RETURNS text ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
  reply text := coalesce((SELECT ttl_ms::text FROM queues WHERE queue = q), '');
  held bigint[] := ARRAY(SELECT seq FROM leased(q, 0, moment));
  found_rows text[];
  bytes bigint := 0;
  one record;
BEGIN
  FOR one IN
    SELECT m, due_at FROM (
      (SELECT m, due AS due_at, seq FROM messages m WHERE delayed AND queue = q AND due > moment ORDER BY due, seq LIMIT skip + most)
      UNION ALL SELECT m, not_before, seq FROM messages m WHERE delayed AND queue = q AND due = ${BEHIND_KEY} AND not_before > moment
      UNION ALL SELECT m, 0, seq FROM messages m WHERE NOT delayed
        AND ctid = ANY (ARRAY(SELECT place FROM find(q, held, held))) AND ((seq, turn) IN (SELECT * FROM leased(q, 0, moment))) IS TRUE
    ) candidates ORDER BY due_at, seq OFFSET skip LIMIT most
  LOOP
    found_rows := found_rows || (one.due_at || ${FIELD} || pack(one.m));
    bytes := bytes + octet_length((one.m).content);
    EXIT WHEN bytes > ${REPLY_BYTES};
  END LOOP;
  RETURN array_to_string(reply || found_rows, ${ROW});
END $$;
`;
