-- Dumped from database version 15.20 (Debian 15.20-0+deb12u1)
-- Dumped by pg_dump version 15.20 (Debian 15.20-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA notices;

CREATE FUNCTION notices.ack_in_transaction(proof text, q text, seq_text text, turn_text text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  message bigint := seq_text;
  its_turn int := turn_text;
  acked text := coalesce(current_setting('notices.acked', true), '');
  mark text := format('(%s.%s)', message, its_turn);
  its_key text;
BEGIN
  IF NOT in_transaction(proof) THEN RETURN 'outside'; END IF;
  IF current_setting('transaction_isolation') = 'read committed' THEN
    DELETE FROM messages WHERE queue = q AND due = 0 AND seq = message AND turn = its_turn RETURNING key INTO its_key;
  ELSE
    BEGIN
      DELETE FROM messages WHERE queue = q AND due = 0 AND seq = message AND turn = its_turn RETURNING key INTO its_key;
    EXCEPTION WHEN serialization_failure THEN
      -- At repeatable read, only a change to the row causes this. A serializable transaction has to hear of it, and start again.
      IF current_setting('transaction_isolation') = 'serializable' THEN RAISE; END IF;
      RETURN 'lost';
    END;
  END IF;
  -- Acknowledging twice in one transaction is harmless.
  IF NOT FOUND THEN RETURN CASE WHEN strpos(acked, mark) > 0 THEN 'done' ELSE 'lost' END; END IF;
  INSERT INTO totals VALUES (q, 1, 0);
  PERFORM set_config('notices.acked', acked || mark, true);
  IF its_key IS NOT NULL THEN
    INSERT INTO changed_keys (queue, key, freed) VALUES (q, its_key, true);
    PERFORM wake(q);
  END IF;
  RETURN 'done';
END $$;

CREATE FUNCTION notices.advance_keys(q text, from_change bigint, OUT changes integer, OUT lowest bigint) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM changed_keys WHERE queue = q AND seq >= from_change) THEN changes := 0; RETURN; END IF;
  WITH changed AS (
    DELETE FROM changed_keys WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM changed_keys WHERE queue = q AND seq >= from_change ORDER BY seq LIMIT 1000
    )) RETURNING *
  ), firsts AS MATERIALIZED (
    SELECT first.ctid AS place, freed_seq FROM (SELECT key, max(seq) FILTER (WHERE freed) AS freed_seq FROM changed GROUP BY key) c, LATERAL (
      SELECT ctid, due FROM messages m WHERE m.queue || E'\t' || m.key = q || E'\t' || c.key AND m.key IS NOT NULL AND due <> -2
      ORDER BY due = -1, seq LIMIT 1
    ) first WHERE first.due = -1
  ), moved AS (
    UPDATE messages SET due = CASE WHEN not_before > now_ms() THEN not_before ELSE 0 END, seq = greatest(seq, freed_seq)
    FROM firsts WHERE ctid = place RETURNING seq
  )
  SELECT (SELECT count(*) FROM changed), (SELECT min(seq) FROM moved) INTO changes, lowest;
END $$;

CREATE FUNCTION notices.claim(receipt text, keep_until bigint, first_reply text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  INSERT INTO receipts VALUES (keep_until, receipt, first_reply) ON CONFLICT DO NOTHING;
  IF FOUND THEN RETURN NULL; END IF;
  RETURN (SELECT reply FROM receipts WHERE expires = keep_until AND id = receipt);
END $$;

CREATE FUNCTION notices.clear(q text, everything boolean) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  PERFORM lock('take', q);
  DELETE FROM changed_keys WHERE queue = q;
  DELETE FROM messages WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM messages WHERE queue = q AND (everything OR due <> -2) FOR UPDATE SKIP LOCKED
  ));
  DELETE FROM leases WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM leases WHERE queue = q AND NOT seqs && ARRAY(SELECT seq FROM messages WHERE queue = q AND due = 0)
    FOR UPDATE SKIP LOCKED
  ));
  DELETE FROM dedupe WHERE ctid = ANY (ARRAY(SELECT ctid FROM dedupe WHERE queue = q FOR UPDATE SKIP LOCKED));
  IF everything THEN
    DELETE FROM bindings WHERE namespace = split_part(q, E'\t', 1) AND queue = q;
    DELETE FROM queues WHERE queue = q;
    DELETE FROM totals WHERE summed IN (false, true) AND queue = q;
  ELSE
    UPDATE queues SET flushed_seq = nextval('seq') WHERE queue = q;
  END IF;
END $$;

CREATE FUNCTION notices.clear_dead(q text, redrive boolean, most bigint, ids text[]) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  cleared bigint;
BEGIN
  WITH gone AS (
    DELETE FROM messages WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM messages WHERE queue = q AND due = -2 AND
        (ids IS NULL OR id IN (SELECT unnest(ids)) OR id || '#ref-' || seq IN (SELECT unnest(ids)))
      ORDER BY seq LIMIT most FOR UPDATE SKIP LOCKED
    )) RETURNING *
  ), sent AS (
    INSERT INTO messages (queue, due, seq, redriven, id, key, content)
    SELECT q, CASE WHEN key IS NULL THEN 0 ELSE -1 END, nextval('seq'), true, id, key, content
    FROM (SELECT * FROM gone WHERE redrive ORDER BY seq) g
  ), changed AS (
    INSERT INTO changed_keys (queue, key) SELECT DISTINCT q, key FROM gone WHERE redrive AND key IS NOT NULL
  )
  SELECT count(*) INTO cleared FROM gone;
  IF redrive THEN PERFORM wake(q); END IF;
  RETURN cleared;
END $$;

CREATE FUNCTION notices.deduplicate(q text, dedupe_id text, message text, ms bigint) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  seen dedupe;
BEGIN
  LOOP
    SELECT * INTO seen FROM dedupe WHERE queue = q AND id = dedupe_id;
    IF seen.expires > now_ms() THEN RETURN seen.message_id; END IF;
    IF message IS NULL THEN RETURN NULL; END IF;
    IF FOUND THEN DELETE FROM dedupe WHERE queue = q AND id = dedupe_id AND message_id = seen.message_id; END IF;
    IF current_setting('transaction_isolation') = 'read committed' THEN
      INSERT INTO dedupe VALUES (q, dedupe_id, message, now_ms() + ms) ON CONFLICT DO NOTHING;
    ELSE
      BEGIN
        INSERT INTO dedupe VALUES (q, dedupe_id, message, now_ms() + ms);
      EXCEPTION WHEN unique_violation THEN RETURN '';
      END;
    END IF;
    IF FOUND THEN RETURN NULL; END IF;
  END LOOP;
END $$;

CREATE FUNCTION notices.end_delay(q text, message text, due_at bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  PERFORM lock('take', q);
  UPDATE messages SET due = 0, seq = nextval('seq') WHERE ctid = (
    SELECT ctid FROM messages WHERE queue = q AND due BETWEEN greatest(due_at - 1000, 1) AND due_at + 60000 AND id = message LIMIT 1
  );
  IF NOT FOUND THEN
    UPDATE messages SET not_before = NULL WHERE ctid = (
      SELECT ctid FROM messages WHERE queue || E'\t' || id = q || E'\t' || message AND due = -1 AND not_before IS NOT NULL LIMIT 1
    );
  END IF;
  IF NOT FOUND THEN RETURN false; END IF;
  PERFORM wake(q);
  RETURN true;
END $$;

CREATE FUNCTION notices.find(q text, firsts bigint[], lasts bigint[]) RETURNS TABLE(place tid, seq bigint, turn integer)
    LANGUAGE sql STABLE
    AS $$
  SELECT m.* FROM unnest(firsts, lasts) r (first, last),
    LATERAL (SELECT ctid, seq, turn FROM "notices".messages WHERE queue = q AND due = 0 AND seq BETWEEN first AND last OFFSET 0) m
$$;

CREATE FUNCTION notices.in_transaction(proof text) RETURNS boolean
    LANGUAGE sql
    AS $$
  SELECT CASE proof WHEN 'known' THEN true
    WHEN 'marked' THEN current_setting('notices.marked', true) IS NOT DISTINCT FROM 'yes'
    ELSE pg_current_xact_id()::text = proof END
$$;

CREATE FUNCTION notices.leased(q text, from_seq bigint, live_at bigint) RETURNS TABLE(seq bigint, turn integer)
    LANGUAGE sql STABLE
    AS $$ SELECT unnest(seqs), unnest(turns) FROM "notices".leases WHERE queue = q AND last_seq >= from_seq AND expires > live_at $$;

CREATE FUNCTION notices.list_queue(q text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  INSERT INTO queues (queue) SELECT q WHERE NOT EXISTS (SELECT FROM queues WHERE queue = q) ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION notices.lock(purpose text, q text) RETURNS void
    LANGUAGE sql
    AS $$ SELECT pg_advisory_xact_lock(hashtextextended('notices ' || purpose || q, 0)) $$;

CREATE FUNCTION notices.now_ms() RETURNS bigint
    LANGUAGE sql
    AS $$ SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint $$;

CREATE FUNCTION notices.own(q text, me text, lease_ms bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  state queues;
  moment bigint := now_ms();
BEGIN
  PERFORM list_queue(q);
  SELECT * INTO state FROM queues WHERE queue = q;
  IF state.owner <> me THEN
    IF state.owner_until > moment OR EXISTS (SELECT FROM leases WHERE queue = q AND holder = state.owner AND expires > moment) THEN
      RETURN false;
    END IF;
  ELSIF state.owner_until > moment + lease_ms * 0.9 THEN
    RETURN true;
  END IF;
  UPDATE queues SET owner = me, owner_until = moment + lease_ms WHERE queue = q;
  RETURN true;
END $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE notices.messages (
    queue text NOT NULL COLLATE pg_catalog."C",
    due bigint NOT NULL,
    seq bigint NOT NULL,
    turn integer DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    redriven boolean DEFAULT false NOT NULL,
    not_before bigint,
    id text NOT NULL,
    key text COLLATE pg_catalog."C",
    error text,
    content text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', vacuum_truncate='false');

CREATE FUNCTION notices.pack(m notices.messages) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  SELECT concat_ws(E'\x1f', m.seq, m.turn, m.failures, m.crashes, m.redriven, m.id, coalesce(m.key, ''), coalesce(m.error, ''), m.content)
$$;

CREATE FUNCTION notices.page(q text, dead boolean, skip bigint, most bigint) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  moment bigint := now_ms();
  reply text := coalesce((SELECT ttl_ms::text FROM queues WHERE queue = q), '');
  found_rows text[];
  bytes bigint := 0;
  one record;
BEGIN
  IF NOT dead THEN
    PERFORM lock('take', q);
    WHILE (advance_keys(q, 0)).changes = 1000 LOOP END LOOP;
  END IF;
  FOR one IN
    SELECT m FROM (
      (SELECT m, 0 AS later, seq FROM messages m WHERE dead AND queue = q AND due = -2 ORDER BY seq LIMIT skip + most)
      UNION ALL (
        SELECT m, 0, seq FROM messages m WHERE NOT dead AND queue = q AND due = 0
          AND (seq, turn) NOT IN (SELECT * FROM leased(q, 0, moment)) ORDER BY seq LIMIT skip + most
      ) UNION ALL (
        SELECT m, due, seq FROM messages m WHERE NOT dead AND queue = q AND due BETWEEN 1 AND moment ORDER BY due, seq LIMIT skip + most
      )
    ) candidates ORDER BY later, seq OFFSET skip LIMIT most
  LOOP
    found_rows := found_rows || pack(one.m);
    bytes := bytes + octet_length((one.m).content);
    EXIT WHEN bytes > 8388608;
  END LOOP;
  RETURN array_to_string(reply || found_rows, E'\x1e');
END $$;

CREATE FUNCTION notices.page_of_state(q text, delayed boolean, skip bigint, most bigint) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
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
      UNION ALL SELECT m, not_before, seq FROM messages m WHERE delayed AND queue = q AND due = -1 AND not_before > moment
      UNION ALL SELECT m, 0, seq FROM messages m WHERE NOT delayed
        AND ctid = ANY (ARRAY(SELECT place FROM find(q, held, held))) AND ((seq, turn) IN (SELECT * FROM leased(q, 0, moment))) IS TRUE
    ) candidates ORDER BY due_at, seq OFFSET skip LIMIT most
  LOOP
    found_rows := found_rows || (one.due_at || E'\x1f' || pack(one.m));
    bytes := bytes + octet_length((one.m).content);
    EXIT WHEN bytes > 8388608;
  END LOOP;
  RETURN array_to_string(reply || found_rows, E'\x1e');
END $$;

CREATE FUNCTION notices.put(columns text[], picks integer[], targets text[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  ids text[] := string_to_array(columns[2], E'\x1e');
  contents text[] := string_to_array(columns[3], E'\x1e');
  keys text[] := string_to_array(columns[4], E'\x1e', '');
  delays bigint[] := string_to_array(columns[5], E'\x1e', '');
  moment bigint := now_ms();
BEGIN
  INSERT INTO messages (queue, due, seq, not_before, id, key, content)
  SELECT queue, CASE WHEN keys[n] IS NULL THEN coalesce(moment + delays[n], 0) ELSE -1 END,
    nextval('seq'), moment + delays[n], ids[n], keys[n], contents[n]
  FROM (SELECT queue, coalesce(picks[i], i::int) AS n FROM unnest(targets) WITH ORDINALITY t (queue, i) WHERE queue IS NOT NULL) t;
  IF columns[4] <> '' THEN
    INSERT INTO changed_keys (queue, key)
    SELECT queue, keys[coalesce(picks[i], i::int)] FROM unnest(targets) WITH ORDINALITY t (queue, i)
    WHERE queue IS NOT NULL AND keys[coalesce(picks[i], i::int)] IS NOT NULL GROUP BY 1, 2 ORDER BY min(i);
  END IF;
END $$;

CREATE FUNCTION notices.queue_names(space text) RETURNS json
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  RETURN (
    WITH RECURSIVE used (name) AS (
      SELECT (space || E'\t') COLLATE "C"
      UNION ALL SELECT (SELECT min(queue) FROM messages WHERE queue > name AND queue < space || E'\n') FROM used WHERE name IS NOT NULL
    )
    SELECT coalesce(json_agg(name), '[]') FROM (TABLE used UNION SELECT queue FROM queues) n WHERE name > space || E'\t' AND name < space || E'\n'
  );
END $$;

CREATE FUNCTION notices.read_events(space text, names text[], prefixes text[], since pg_snapshot, since_seq bigint, upto pg_snapshot, upto_seq bigint, after_seq bigint) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  contents text[]; bytes bigint := 0; one record; stopped_at bigint;
BEGIN
  IF upto IS NULL THEN SELECT pg_current_snapshot(), coalesce(max(seq), since_seq, 0) INTO upto, upto_seq FROM events; END IF;
  FOR one IN
    SELECT seq, content FROM events WHERE seq = ANY (ARRAY(
      SELECT seq FROM events WHERE seq > since_seq
      UNION ALL SELECT seq FROM events WHERE xid >= pg_snapshot_xmax(since)
      UNION ALL SELECT seq FROM events WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(since)))
    )) AND seq + 0 > after_seq AND pg_visible_in_snapshot(xid, upto) AND namespace = space
      AND EXISTS (SELECT FROM unnest(topics) topic WHERE topic IN (SELECT unnest(names)) OR topic ^@ ANY (prefixes))
    ORDER BY seq
  LOOP
    contents := contents || one.content;
    bytes := bytes + octet_length(one.content);
    IF bytes > 8388608 THEN stopped_at := one.seq; EXIT; END IF;
  END LOOP;
  RETURN array_to_string(
    json_build_object('snapshot', upto::text, 'seq', upto_seq, 'now', now_ms(), 'stoppedAt', stopped_at)::text || contents, E'\x1e'
  );
END $$;

CREATE FUNCTION notices.read_totals(q text) RETURNS json
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  RETURN (
    SELECT json_build_object('finished', coalesce(sum(finished), 0), 'failed', coalesce(sum(failed), 0))
    FROM totals WHERE summed IN (false, true) AND queue = q
  );
END $$;

CREATE FUNCTION notices.reclaim(q text, ids text[]) RETURNS integer
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  held bigint[] := ARRAY(SELECT DISTINCT unnest(seqs) FROM leases WHERE queue = q AND id = ANY (ids));
  returned int;
  locked bigint[];
BEGIN
  WITH lapsed AS MATERIALIZED (
    SELECT * FROM find(q, held, held)
    WHERE ((seq, turn) IN (SELECT unnest(seqs), unnest(turns) FROM leases WHERE queue = q AND id = ANY (ids))) IS TRUE
      AND (seq, turn) NOT IN (SELECT unnest(seqs), unnest(turns) FROM leases WHERE queue = q AND id <> ALL (ids))
  ), moved AS (
    UPDATE messages SET turn = turn + 1, crashes = crashes + 1 WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM messages WHERE ctid = ANY (ARRAY(SELECT place FROM lapsed)) AND (seq, turn) IN (SELECT seq, turn FROM lapsed) IS TRUE
      FOR UPDATE SKIP LOCKED
    )) RETURNING seq
  )
  SELECT (SELECT count(*) FROM moved), ARRAY(SELECT seq FROM lapsed EXCEPT TABLE moved) INTO returned, locked;
  DELETE FROM leases WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM leases WHERE queue = q AND id = ANY (ids) AND NOT seqs && locked FOR UPDATE SKIP LOCKED
  ));
  IF returned > 0 THEN PERFORM wake(q); END IF;
  RETURN returned;
END $$;

CREATE FUNCTION notices.requeue_expired(q text, older_than_ms bigint) RETURNS integer
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  PERFORM lock('take', q);
  RETURN reclaim(q, ARRAY(SELECT id FROM leases WHERE queue = q AND taken_at <= now_ms() - older_than_ms));
END $$;

CREATE FUNCTION notices.resign(q text, me text, unseen text[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  PERFORM lock('take', q);
  DELETE FROM leases WHERE queue = q AND id = ANY (unseen);
  UPDATE queues SET owner = NULL, owner_until = NULL WHERE queue = q AND owner = me;
  PERFORM wake(q);
END $$;

CREATE FUNCTION notices.room(q text, most bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN most - (
    SELECT count(*) FROM (SELECT FROM messages WHERE queue = q AND due > -2 AND (seq, turn) NOT IN (SELECT * FROM leased(q, 0, moment)) LIMIT most) m
  );
END $$;

CREATE FUNCTION notices.send(receipt text, keep_until bigint, space text, batch text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  answer text := claim(receipt, keep_until, '[]');
BEGIN
  IF answer IS NOT NULL THEN RETURN answer; END IF;
  answer := send_batch(space, batch, true);
  IF answer <> '[]' THEN UPDATE receipts SET reply = answer WHERE expires = keep_until AND id = receipt; END IF;
  RETURN answer;
END $$;

CREATE FUNCTION notices.send_batch(space text, batch text, own_transaction boolean) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  columns text[] := string_to_array(batch, E'\x1d');
  targets text[] := string_to_array(columns[1], E'\x1e', '');
  channels text[] := string_to_array(columns[6], E'\x1e', '');
  modes text[] := string_to_array(columns[7], E'\x1e', '');
  dedupe_ids text[] := string_to_array(columns[8], E'\x1e', '');
  dedupe_ms bigint[] := string_to_array(columns[9], E'\x1e', '');
  picks int[]; unrouted int[]; ids text[]; limited text[]; rooms bigint[]; outcomes json[];
  q text; most bigint; item int; place int; earlier text;
BEGIN
  IF columns[6] <> '' THEN
    WITH routes AS MATERIALIZED (
      SELECT channel, queue FROM (SELECT DISTINCT unnest(channels) AS channel) c, LATERAL (
        SELECT queue FROM bindings WHERE namespace = space AND pattern = channel
        UNION SELECT queue FROM bindings
        WHERE namespace = space AND regex IS NOT NULL AND CASE WHEN starts_with(channel, prefix) THEN '.' || channel ~ regex END
      ) b
    ), routed AS (
      SELECT n::int, coalesce(t.queue, r.queue) AS queue, channel, mode FROM unnest(targets, channels, modes) WITH ORDINALITY t (queue, name, mode, n)
      LEFT JOIN routes r ON r.channel = t.name AND mode IS DISTINCT FROM 'transient'
    )
    SELECT array_agg(n ORDER BY n, queue), array_agg(queue ORDER BY n, queue), array_agg(n) FILTER (WHERE mode = 'mandatory' AND channel IS NULL)
    INTO picks, targets, unrouted FROM routed;
    outcomes := ARRAY(SELECT json_build_array(n - 1, 'unrouted') FROM unnest(unrouted) n);
    INSERT INTO events (expires, namespace, topics, content)
    SELECT CASE WHEN own_transaction THEN now_ms() + 60000 END, space, ARRAY(SELECT DISTINCT c FROM unnest(channels) c WHERE c IS NOT NULL),
      string_agg(content, E'\x1e')
    FROM unnest(channels, string_to_array(columns[3], E'\x1e')) WITH ORDINALITY t (channel, content, n)
    WHERE channel IS NOT NULL AND n NOT IN (SELECT unnest(unrouted)) HAVING count(*) > 0;
    PERFORM wake(space);
  END IF;

  FOR q IN SELECT t FROM unnest(targets) t WHERE t IS NOT NULL GROUP BY t ORDER BY t LOOP
    SELECT max_length INTO most FROM queues WHERE queue = q;
    IF NOT FOUND AND own_transaction THEN PERFORM list_queue(q); END IF;
    IF most IS NOT NULL THEN
      IF own_transaction THEN PERFORM lock('length', q); END IF;
      limited := limited || q;
      rooms := rooms || room(q, most);
    END IF;
    PERFORM wake(q);
  END LOOP;

  IF limited IS NOT NULL OR columns[8] <> '' THEN
    IF own_transaction THEN SET LOCAL lock_timeout = '50ms'; END IF;
    ids := string_to_array(columns[2], E'\x1e');
    FOR i IN 1 .. cardinality(targets) LOOP
      item := coalesce(picks[i], i);
      place := array_position(limited, targets[i]);
      earlier := NULL;
      IF dedupe_ids[item] IS NOT NULL THEN
        earlier := deduplicate(targets[i], dedupe_ids[item], CASE WHEN rooms[place] <= 0 THEN NULL ELSE ids[item] END, dedupe_ms[item]);
      END IF;
      IF earlier IS NOT NULL THEN
        outcomes := outcomes || json_build_array(item - 1, 'duplicate', earlier);
        targets[i] := NULL;
      ELSIF rooms[place] <= 0 THEN
        outcomes := outcomes || json_build_array(item - 1, 'full', targets[i], coalesce(cardinality(array_positions(picks, item)), 1));
        targets[i] := NULL;
      ELSIF place IS NOT NULL THEN
        rooms[place] := rooms[place] - 1;
      END IF;
    END LOOP;
  END IF;

  PERFORM put(columns, picks, targets);
  RETURN coalesce(array_to_json(outcomes), '[]');
END $$;

CREATE FUNCTION notices.send_in_transaction(proof text, space text, batch text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  IF NOT in_transaction(proof) THEN RETURN 'outside'; END IF;
  RETURN send_batch(space, batch, false);
END $$;

CREATE FUNCTION notices.settle(receipt text, keep_until bigint, q text, me text, exclusive_ms bigint, renews boolean, steps json, ended text[], lowest bigint) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  answer text := claim(receipt, keep_until, '');
  step record; places tid[]; done bigint[]; free_keys text[]; missing bigint[]; lost text[]; wakes boolean;
  acks int := 0; fails int := 0;
BEGIN
  IF answer IS NOT NULL THEN RETURN answer; END IF;
  IF renews THEN PERFORM lock('take', q); END IF;
  IF renews AND exclusive_ms > 0 THEN UPDATE queues SET owner_until = now_ms() + exclusive_ms WHERE queue = q AND owner = me; END IF;
  FOR step IN
    SELECT * FROM json_to_recordset(steps)
      s (kind text, firsts bigint[], lasts bigint[], count int, turn int, ms bigint, failures int, failed boolean, error text, lease text, "takenAt" bigint)
  LOOP
    free_keys := NULL;
    places := ARRAY(SELECT place FROM find(q, step.firsts, step.lasts) WHERE turn = step.turn);
    IF step.kind = 'ack' THEN
      WITH gone AS (DELETE FROM messages WHERE ctid = ANY (places) AND turn = step.turn RETURNING seq, key)
      SELECT array_agg(seq), array_agg(key) FILTER (WHERE key IS NOT NULL) INTO done, free_keys FROM gone;
      acks := acks + coalesce(cardinality(done), 0);
    ELSIF step.kind = 'renew' THEN
      done := ARRAY(SELECT seq FROM messages WHERE ctid = ANY (places));
      INSERT INTO leases SELECT q, max(seq), step.lease, me, step."takenAt", now_ms() + step.ms, done, array_agg(step.turn)
      FROM unnest(done) seq HAVING count(*) > 0;
    ELSE
      SELECT array_agg(seq), array_agg(ctid) INTO done, places
      FROM (SELECT seq, ctid FROM messages WHERE ctid = ANY (places) AND turn = step.turn FOR UPDATE SKIP LOCKED) m;
      WITH moved AS (
        UPDATE messages SET turn = turn + 1,
          due = CASE WHEN step.kind = 'deadLetter' THEN -2 WHEN step.ms > 0 THEN now_ms() + step.ms ELSE 0 END,
          seq = CASE step.kind WHEN 'release' THEN seq ELSE nextval('seq') END,
          error = CASE step.kind WHEN 'release' THEN error ELSE step.error END,
          failures = coalesce(step.failures, failures)
        WHERE ctid = ANY (places) RETURNING key
      )
      SELECT array_agg(key) INTO free_keys FROM moved WHERE step.kind = 'deadLetter' AND key IS NOT NULL;
      IF step.failed THEN fails := fails + coalesce(cardinality(done), 0); END IF;
      wakes := wakes OR step.kind <> 'deadLetter';
    END IF;
    IF free_keys IS NOT NULL THEN
      INSERT INTO changed_keys (queue, key, freed) SELECT q, unnest(free_keys), true;
      wakes := true;
    END IF;
    CONTINUE WHEN cardinality(done) = step.count;
    missing := ARRAY(SELECT generate_series(first, last) FROM unnest(step.firsts, step.lasts) r (first, last) EXCEPT SELECT unnest(done));
    -- What a flush deleted needs no disposition.
    lost := lost || ARRAY(
      SELECT seq || '.' || step.turn FROM unnest(missing) seq WHERE seq > coalesce((SELECT flushed_seq FROM queues WHERE queue = q), 0)
    );
    -- A row that is still there is locked by an open transaction. A lapsed lease hides it until that ends, and no longer.
    INSERT INTO leases SELECT q, seq, receipt, '', now_ms(), 1, ARRAY[seq], ARRAY[turn] FROM find(q, missing, missing)
    WHERE turn = step.turn ON CONFLICT DO NOTHING;
  END LOOP;
  DELETE FROM leases WHERE queue = q AND last_seq >= lowest AND id = ANY (ended);
  IF acks + fails > 0 THEN INSERT INTO totals VALUES (q, acks, fails); END IF;
  IF wakes THEN PERFORM wake(q); END IF;
  answer := coalesce(array_to_string(lost, ' '), '');
  IF answer <> '' THEN UPDATE receipts SET reply = answer WHERE expires = keep_until AND id = receipt; END IF;
  RETURN answer;
END $$;

CREATE FUNCTION notices.stats(q text) RETURNS json
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN (
    SELECT json_build_object(
      'waiting', count(*) FILTER (WHERE state = 'waiting'), 'processing', count(*) FILTER (WHERE state = 'processing'),
      'delayed', count(*) FILTER (WHERE state = 'delayed'), 'dead', count(*) FILTER (WHERE state = 'dead')
    ) FROM (
      SELECT CASE WHEN due = -2 THEN 'dead' WHEN due > moment OR due = -1 AND not_before > moment THEN 'delayed'
        WHEN (seq, turn) IN (SELECT * FROM leased(q, 0, moment)) THEN 'processing' ELSE 'waiting' END AS state
      FROM messages WHERE queue = q OFFSET 0
    ) m
  );
END $$;

CREATE FUNCTION notices.store_create(proof text, space text, q text, writes text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  IF NOT in_transaction(proof) THEN RETURN 'outside'; END IF;
  WITH created AS (
    INSERT INTO store SELECT q, w.* FROM json_to_recordset(writes::json) w (key text, long_key text, value text, version text)
    ON CONFLICT DO NOTHING RETURNING q || E'\t' || split_part(key, ':', 1) AS topic, coalesce(long_key, key) AS whole_key
  )
  INSERT INTO events (namespace, topics, content)
  SELECT space, ARRAY[topic], json_build_array(topic, json_agg(whole_key)) FROM created GROUP BY topic;
  RETURN 'done';
END $$;

CREATE FUNCTION notices.store_get(q text, keys text[]) RETURNS json
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN json_build_object('now', moment, 'entries', ARRAY(
    SELECT (SELECT json_build_object('value', value, 'version', version) FROM store WHERE queue = q AND key = k AND (expires <= moment) IS NOT TRUE)
    FROM unnest(keys) k
  ));
END $$;

CREATE FUNCTION notices.store_list(q text, kind text, after_key text, most integer) RETURNS json
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN json_build_object('now', moment, 'keys', ARRAY(
    SELECT coalesce(long_key, key) FROM store
    WHERE queue = q AND key > after_key AND key >= kind || ':' AND key < kind || ';' AND (expires <= moment) IS NOT TRUE ORDER BY key LIMIT most
  ));
END $$;

CREATE FUNCTION notices.store_write(space text, q text, writes json, batch text, senders integer[]) RETURNS json
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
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
  ), deleted AS (
    DELETE FROM store WHERE ctid = ANY (ARRAY(SELECT place FROM judged WHERE verdict = 'apply' AND value IS NULL))
  ), announced AS (
    INSERT INTO events (expires, namespace, topics, content)
    SELECT moment + 60000, space, ARRAY[topic], json_build_array(topic, json_agg(whole_key))
    FROM (SELECT q || E'\t' || split_part(key, ':', 1) AS topic, coalesce(long_key, key) AS whole_key FROM judged WHERE verdict = 'apply') a
    GROUP BY topic RETURNING topics
  )
  SELECT json_agg(json_build_array(n - 1, old_value, old_version)) FILTER (WHERE verdict IS NULL),
    array_agg(n) FILTER (WHERE verdict = 'apply'), ARRAY(SELECT topics[1] FROM announced)
  INTO conflicts, applied, changed FROM judged;
  PERFORM wake(topic) FROM unnest(changed) topic;
  IF senders && applied THEN
    PERFORM list_queue(q), wake(q);
    PERFORM put(string_to_array(batch, E'\x1d'), NULL, ARRAY(SELECT CASE WHEN n = ANY (applied) THEN q END FROM unnest(senders) n));
  END IF;
  RETURN json_build_object('now', moment, 'conflicts', coalesce(conflicts, '[]'));
END $$;

CREATE FUNCTION notices.sum_totals() RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  added bigint;
BEGIN
  WITH fresh AS (
    DELETE FROM totals WHERE ctid = ANY (ARRAY(SELECT ctid FROM totals WHERE NOT summed LIMIT 5000 FOR UPDATE SKIP LOCKED)) RETURNING *
  ), earlier AS (
    DELETE FROM totals WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM totals WHERE summed AND queue = ANY (ARRAY(SELECT DISTINCT queue FROM fresh)) FOR UPDATE SKIP LOCKED
    )) RETURNING *
  ), sums AS (
    INSERT INTO totals SELECT queue, sum(finished), sum(failed), true FROM (TABLE fresh UNION ALL TABLE earlier) t GROUP BY queue
  )
  SELECT count(*) INTO added FROM fresh;
  RETURN added = 5000;
END $$;

CREATE FUNCTION notices.sweep() RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  moment bigint := now_ms();
  more boolean := false;
  swept int;
BEGIN
  IF NOT pg_try_advisory_xact_lock(hashtextextended(current_schema() || ' sweep', 0)) THEN RETURN false; END IF;
  SET LOCAL synchronous_commit = off;
  UPDATE events SET expires = moment + 60000 WHERE expires IS NULL;
  
  DELETE FROM events WHERE ctid = ANY (ARRAY(SELECT ctid FROM events WHERE expires <= moment LIMIT 5000 FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS swept = ROW_COUNT;
  more := more OR swept = 5000;
  DELETE FROM receipts WHERE ctid = ANY (ARRAY(SELECT ctid FROM receipts WHERE expires <= moment LIMIT 5000 FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS swept = ROW_COUNT;
  more := more OR swept = 5000;
  DELETE FROM dedupe WHERE ctid = ANY (ARRAY(SELECT ctid FROM dedupe WHERE expires <= moment LIMIT 5000 FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS swept = ROW_COUNT;
  more := more OR swept = 5000;
  DELETE FROM store WHERE ctid = ANY (ARRAY(SELECT ctid FROM store WHERE expires <= moment LIMIT 5000 FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS swept = ROW_COUNT;
  more := more OR swept = 5000;
  RETURN sum_totals() OR more;
END $$;

CREATE FUNCTION notices.take(q text, me text, lease_id text, most integer, lease_ms bigint, exclusive boolean, streaming boolean, rescan boolean, from_seq bigint, from_due bigint, from_change bigint, unseen text[], abandoned text[]) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'notices', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  started timestamptz; moment bigint; ttl bigint; next_lapse bigint; lowest bigint; promoted int; changes int;
  lapsed text[]; spared text[]; taken_seqs bigint[]; taken_turns int[]; taken text; listed boolean; filled boolean;
BEGIN
  -- A lease that a crash of the server forgets only makes its messages ready sooner, so it is not worth a wait for the disk.
  SET LOCAL synchronous_commit = off;
  PERFORM lock('take', q);
  started := clock_timestamp();
  moment := now_ms();
  SELECT ttl_ms INTO ttl FROM queues WHERE queue = q;
  listed := FOUND;
  IF unseen <> '{}' THEN DELETE FROM leases WHERE queue = q AND id = ANY (unseen); END IF;
  IF exclusive THEN
    IF NOT own(q, me, lease_ms) THEN RETURN '{"standby":true}'; END IF;
  END IF;

  IF rescan THEN
    SELECT array_agg(id) FILTER (WHERE expires <= moment AND (holder <> me OR id = ANY (abandoned))),
      array_agg(id) FILTER (WHERE expires <= moment AND holder = me AND id <> ALL (abandoned)),
      min(expires) FILTER (WHERE expires > moment AND holder <> me)
    INTO lapsed, spared, next_lapse FROM leases WHERE queue = q;
    IF lapsed IS NOT NULL THEN PERFORM reclaim(q, lapsed); END IF;
  END IF;

  SELECT * INTO changes, lowest FROM advance_keys(q, from_change);
  from_seq := least(from_seq, lowest);

  WITH ripe AS MATERIALIZED (
    SELECT ctid AS place, nextval('seq') AS new_seq FROM (
      SELECT ctid FROM messages WHERE queue = q AND due BETWEEN greatest(from_due, 1) AND moment ORDER BY due, seq LIMIT 1000
    ) m
  )
  UPDATE messages SET due = 0, seq = new_seq FROM ripe WHERE ctid = place;
  GET DIAGNOSTICS promoted = ROW_COUNT;

  SELECT array_agg(seq), array_agg(turn), string_agg(packed, E'\x1e') INTO taken_seqs, taken_turns, taken FROM (
    SELECT seq, turn, CASE WHEN sum(octet_length(content)) OVER so_far - octet_length(content) < 8388608 THEN pack(m) END AS packed
    FROM messages m WHERE queue = q AND due = 0 AND seq >= from_seq AND (seq, turn) NOT IN (SELECT * FROM leased(q, from_seq, 0))
    WINDOW so_far AS (ORDER BY seq ROWS UNBOUNDED PRECEDING) ORDER BY seq LIMIT most
  ) m WHERE packed IS NOT NULL;
  IF taken IS NOT NULL THEN
    INSERT INTO leases VALUES (q, taken_seqs[cardinality(taken_seqs)], lease_id, me, moment, moment + lease_ms, taken_seqs, taken_turns);
  END IF;
  filled := coalesce(cardinality(taken_seqs) = most OR octet_length(taken) >= 8388608, false);
  IF NOT listed AND (streaming OR taken IS NOT NULL) THEN PERFORM list_queue(q); END IF;

  RETURN concat_ws(E'\x1e', json_build_object(
    'now', moment, 'ttlMs', ttl, 'spared', spared, 'filled', filled, 'more', greatest(changes, promoted) = 1000,
    'nextAt', CASE WHEN NOT filled THEN least(next_lapse, (SELECT min(due) FROM messages WHERE queue = q AND due > moment)) END,
    'lastSeq', (SELECT last_value FROM seq), 'tookMs', date_part('epoch', clock_timestamp() - started) * 1000
  ), taken);
END $$;

CREATE FUNCTION notices.wake(topic text) RETURNS void
    LANGUAGE sql
    AS $$ SELECT pg_notify('notices', topic) $$;

CREATE TABLE notices.bindings (
    namespace text NOT NULL COLLATE pg_catalog."C",
    pattern text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    prefix text COLLATE pg_catalog."C",
    regex text
);

CREATE SEQUENCE notices.seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE notices.changed_keys (
    queue text NOT NULL COLLATE pg_catalog."C",
    seq bigint DEFAULT nextval('notices.seq'::regclass) NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    freed boolean DEFAULT false NOT NULL
)
WITH (vacuum_truncate='false');

CREATE TABLE notices.dedupe (
    queue text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    message_id text NOT NULL,
    expires bigint NOT NULL
);

CREATE TABLE notices.events (
    seq bigint DEFAULT nextval('notices.seq'::regclass) NOT NULL,
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    expires bigint,
    namespace text NOT NULL,
    topics text[] NOT NULL,
    content text NOT NULL
)
WITH (vacuum_truncate='false');

CREATE TABLE notices.leases (
    queue text NOT NULL COLLATE pg_catalog."C",
    last_seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL,
    taken_at bigint NOT NULL,
    expires bigint NOT NULL,
    seqs bigint[] NOT NULL,
    turns integer[] NOT NULL
)
WITH (vacuum_truncate='false');
ALTER TABLE ONLY notices.leases ALTER COLUMN seqs SET STORAGE EXTERNAL;

CREATE TABLE notices.migrations (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE notices.queues (
    queue text NOT NULL COLLATE pg_catalog."C",
    max_length bigint,
    ttl_ms bigint,
    flushed_seq bigint,
    owner text,
    owner_until bigint
);

CREATE TABLE notices.receipts (
    expires bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    reply text
)
WITH (vacuum_truncate='false');

CREATE TABLE notices.store (
    queue text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    long_key text,
    value text NOT NULL,
    version text NOT NULL,
    expires bigint
);

CREATE TABLE notices.totals (
    queue text NOT NULL COLLATE pg_catalog."C",
    finished bigint NOT NULL,
    failed bigint NOT NULL,
    summed boolean DEFAULT false NOT NULL
)
WITH (vacuum_truncate='false');

ALTER TABLE ONLY notices.totals REPLICA IDENTITY FULL;

ALTER TABLE ONLY notices.bindings
    ADD CONSTRAINT bindings_pkey PRIMARY KEY (namespace, pattern, queue);

ALTER TABLE ONLY notices.changed_keys
    ADD CONSTRAINT changed_keys_pkey PRIMARY KEY (queue, seq);

ALTER TABLE ONLY notices.dedupe
    ADD CONSTRAINT dedupe_pkey PRIMARY KEY (queue, id);

ALTER TABLE ONLY notices.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY notices.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (queue, last_seq, id);

ALTER TABLE ONLY notices.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (queue, due, seq);

ALTER TABLE ONLY notices.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY notices.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (queue);

ALTER TABLE ONLY notices.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (expires, id);

ALTER TABLE ONLY notices.store
    ADD CONSTRAINT store_pkey PRIMARY KEY (queue, key);

CREATE INDEX bindings_namespace_idx ON notices.bindings USING btree (namespace) WHERE (regex IS NOT NULL);

CREATE INDEX dedupe_expires_idx ON notices.dedupe USING btree (expires);

CREATE INDEX events_expires_idx ON notices.events USING btree (expires);

CREATE INDEX events_xid_idx ON notices.events USING btree (xid);

CREATE INDEX messages_by_key ON notices.messages USING btree ((((queue || '	'::text) || key)), ((due = '-1'::integer)), seq) WHERE ((key IS NOT NULL) AND (due <> '-2'::integer));

CREATE INDEX messages_delayed_behind_key ON notices.messages USING btree ((((queue || '	'::text) || id))) WHERE ((due = '-1'::integer) AND (not_before IS NOT NULL));

CREATE INDEX store_expires_idx ON notices.store USING btree (expires) WHERE (expires IS NOT NULL);

CREATE INDEX totals_summed_queue_idx ON notices.totals USING btree (summed, queue);
