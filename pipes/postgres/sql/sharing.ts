import { COLUMN, PLPGSQL, REPLY_BYTES, ROW } from './constants.js';
import { EVENT_MS } from './sending.js';

/** Events and the store. */
export const sharing = `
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

CREATE OR REPLACE FUNCTION store_get(q text, keys text[]) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN json_build_object('now', moment, 'entries', ARRAY(
    SELECT (SELECT json_build_object('value', value, 'version', version) FROM store WHERE queue = q AND key = k AND (expires <= moment) IS NOT TRUE)
    FROM unnest(keys) k
  ));
END $$;

CREATE OR REPLACE FUNCTION store_list(q text, kind text, after_key text, most int) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN json_build_object('now', moment, 'keys', ARRAY(
    SELECT coalesce(long_key, key) FROM store
    WHERE queue = q AND key > after_key AND key >= kind || ':' AND key < kind || ';' AND (expires <= moment) IS NOT TRUE ORDER BY key LIMIT most
  ));
END $$;

-- New entries need no lock. Watchers hear of them at the commit.
CREATE OR REPLACE FUNCTION store_create(proof text, space text, q text, writes text) RETURNS text ${PLPGSQL} AS $$
BEGIN
  IF NOT in_transaction(proof) THEN RETURN 'outside'; END IF;
  WITH created AS (
    INSERT INTO store SELECT q, w.* FROM json_to_recordset(writes::json) w (key text, long_key text, value text, version text)
    ON CONFLICT DO NOTHING RETURNING q || E'\\t' || split_part(key, ':', 1) AS topic, coalesce(long_key, key) AS whole_key
  )
  INSERT INTO events (namespace, topics, content)
  SELECT space, ARRAY[topic], json_build_array(topic, json_agg(whole_key)) FROM created GROUP BY topic;
  RETURN 'done';
END $$;

-- Message i of the batch goes with write senders[i]. The writes of a queue run one batch at a time.
CREATE OR REPLACE FUNCTION store_write(space text, q text, writes json, batch text, senders int[]) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint; conflicts json; applied int[]; changed text[];
BEGIN
  PERFORM lock('store', q);
  moment := now_ms();
  WITH judged AS MATERIALIZED (
    SELECT w.*, s.ctid AS place, s.value AS old_value, s.version AS old_version,
      CASE WHEN s.version = w.version THEN 'repeat' WHEN w.expected IS NULL OR w.expected = coalesce(s.version, '') THEN 'apply' END AS verdict
    FROM ROWS FROM (json_to_recordset(writes) AS (key text, long_key text, value text, version text, expected text, ttl bigint))
      WITH ORDINALITY w (key, long_key, value, version, expected, ttl, n)
    LEFT JOIN LATERAL (SELECT ctid, * FROM store WHERE queue = q AND key = w.key AND (expires <= moment) IS NOT TRUE LIMIT 1) s ON true
  ), written AS (
    INSERT INTO store SELECT q, key, long_key, value, version, moment + ttl FROM judged WHERE verdict = 'apply' AND value IS NOT NULL
    ON CONFLICT (queue, key) DO UPDATE SET value = excluded.value, version = excluded.version, expires = excluded.expires
  ), repeated AS (
    -- For the same reason as in claim().
    UPDATE store SET version = version WHERE ctid = ANY (ARRAY(SELECT place FROM judged WHERE verdict = 'repeat'))
  ), deleted AS (
    DELETE FROM store WHERE ctid = ANY (ARRAY(SELECT place FROM judged WHERE verdict = 'apply' AND value IS NULL))
  ), announced AS (
    INSERT INTO events (expires, namespace, topics, content)
    SELECT moment + ${EVENT_MS}, space, ARRAY[topic], json_build_array(topic, json_agg(whole_key))
    FROM (SELECT q || E'\\t' || split_part(key, ':', 1) AS topic, coalesce(long_key, key) AS whole_key FROM judged WHERE verdict = 'apply') a
    GROUP BY topic RETURNING topics
  )
  SELECT json_agg(json_build_array(n - 1, old_value, old_version)) FILTER (WHERE verdict IS NULL),
    array_agg(n) FILTER (WHERE verdict = 'apply'), ARRAY(SELECT topics[1] FROM announced)
  INTO conflicts, applied, changed FROM judged;
  PERFORM wake(topic) FROM unnest(changed) topic;
  IF senders && applied THEN
    PERFORM list_queue(q), wake(q);
    PERFORM put(string_to_array(batch, ${COLUMN}), NULL, ARRAY(SELECT CASE WHEN n = ANY (applied) THEN q END FROM unnest(senders) n));
  END IF;
  RETURN json_build_object('now', moment, 'conflicts', coalesce(conflicts, '[]'));
END $$;
`;
