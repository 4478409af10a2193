import { PLPGSQL, REPLY_BYTES, ROW } from './constants.js';
import { MOST_PENDING } from './store.js';

export const events = `
-- The events on these topics that became visible between two positions, after the page that ended at after_seq.
-- A position is a snapshot, and the highest seq and written_at in it. The snapshot finds what commits late. The seq finds what is written
-- after a crash of the server, which may use transaction ids again. The time finds what is written after a failover that lost events,
-- which uses their seqs again too. With no end given, it is now.
CREATE OR REPLACE FUNCTION read_events(
  space text, names text[], prefixes text[], since pg_snapshot, since_seq bigint, since_time timestamptz,
  upto pg_snapshot, upto_seq bigint, upto_time timestamptz, after_seq bigint
) RETURNS text ${PLPGSQL} AS $$
DECLARE
  contents text[]; bytes bigint := 0; one record; stopped_at bigint;
BEGIN
  IF upto IS NULL THEN
    -- A topic of the store is a queue, a tab and a kind. Its watchers may be the only ones who use that queue.
    PERFORM apply_pending(q, ${MOST_PENDING})
    FROM (SELECT DISTINCT substring(name FROM E'^(.*)\\t') AS q FROM unnest(names) name ORDER BY 1) watched WHERE q IS NOT NULL;
    SELECT pg_current_snapshot(), coalesce(max(seq), 0), coalesce(max(written_at), '-infinity') INTO upto, upto_seq, upto_time FROM events;
  END IF;
  FOR one IN
    SELECT seq, content FROM events WHERE seq = ANY (ARRAY(
      SELECT seq FROM events WHERE seq > since_seq
      UNION ALL SELECT seq FROM events WHERE written_at > since_time
      UNION ALL SELECT seq FROM events WHERE xid >= pg_snapshot_xmax(since)
      UNION ALL SELECT seq FROM events WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(since)))
    )) AND seq + 0 > after_seq AND (pg_visible_in_snapshot(xid, upto) AND seq <= upto_seq AND written_at <= upto_time) IS TRUE AND namespace = space
      AND EXISTS (SELECT FROM unnest(topics) topic WHERE topic IN (SELECT unnest(names)) OR topic ^@ ANY (prefixes))
    ORDER BY seq
  LOOP
    contents := contents || one.content;
    bytes := bytes + octet_length(one.content);
    IF bytes > ${REPLY_BYTES} THEN stopped_at := one.seq; EXIT; END IF;
  END LOOP;
  RETURN array_to_string(
    json_build_object(
      'snapshot', upto::text, 'seq', upto_seq, 'time', upto_time, 'now', now_ms(), 'stoppedAt', stopped_at,
      'source', concat(date_part('epoch', pg_postmaster_start_time()), ' ', 'events'::text::regclass::oid)
    )::text || contents,
    ${ROW}
  );
END $$;
`;
