import { BEHIND_KEY, COLUMN, INNER_PLPGSQL, LOCK_WAIT, NEXT_SEQ, PLPGSQL, READY, ROW, EVENT_MS } from './constants.js';

/** A longer key is cut to this many characters in the index, and a digest is added. An index entry holds about 2,700 bytes. */
export const LONGEST_KEY = 500;
// A read stops growing at this much text.
const READ_BYTES = 1 << 20;
/** How many pending commits a call applies if it need not apply all. */
export const MOST_PENDING = 1000;

/** The columns of a `Change` in changes.ts. */
const CHANGE = '(name text, key text, long_key text, expected text, version text, value text, ttl bigint, owns text[])';
const IS_LIVE = '(expires <= moment) IS NOT TRUE';

/** The SQL for a key that sorts after all that start with this prefix. The bytes are those of the highest character. */
const endOf = (prefix: string): string => `left(${prefix}, ${LONGEST_KEY}) || repeat(E'\\xf4\\x8f\\xbf\\xbf', ${LONGEST_KEY})`;
/** The SQL for whether a row's key starts with this prefix. */
export const startsWith = (prefix: string): string =>
  `key BETWEEN left(${prefix}, ${LONGEST_KEY}) AND ${endOf(prefix)} AND starts_with(coalesce(long_key, key), ${prefix}) IS TRUE`;

/**
 * A queue's commits run one batch at a time, under the lock of its takes, so none overlaps a reclaim, a flush or a wake.
 * Only sends write without that lock: those that just add entries, and those in a user's transaction.
 */
export const store = `
-- Tells watchers of these keys, and returns the topics to wake.
CREATE OR REPLACE FUNCTION announce(q text, keys text[], own_transaction boolean) RETURNS text[] ${INNER_PLPGSQL} AS $$
DECLARE
  woken text[];
BEGIN
  IF keys IS NULL THEN RETURN NULL; END IF;
  WITH announced AS (
    INSERT INTO events (expires, namespace, topics, content)
    SELECT CASE WHEN own_transaction THEN now_ms() + ${EVENT_MS} END, split_part(q, E'\\t', 1), ARRAY[topic], json_build_array(topic, json_agg(key))
    FROM (SELECT q || E'\\t' || split_part(key, ':', 1) AS topic, key FROM unnest(keys) key) k GROUP BY topic RETURNING topics
  )
  SELECT array_agg(topics[1]) INTO woken FROM announced;
  RETURN woken;
END $$;

-- Adds entries, and returns the keys to announce. It raises unique_violation if one is there, even one that has expired.
-- It reads nothing: serializable transactions that read a page of the index and then add to it conflict.
CREATE OR REPLACE FUNCTION add_entries(q text, changes json) RETURNS text[] ${INNER_PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
  changed text[];
BEGIN
  WITH added AS (
    INSERT INTO store SELECT q, key, long_key, value, version, moment + ttl, owns FROM json_to_recordset(changes) c ${CHANGE}
    RETURNING coalesce(long_key, key) AS whole_key, value <> '' AS is_watched
  )
  SELECT array_agg(whole_key) INTO changed FROM added WHERE is_watched;
  RETURN changed;
END $$;

-- Applies commits that share no key, except those whose names are in "skipped", and returns the keys to announce.
-- "conflicts" has [name, key, value, version] for each entry that a refused commit expected. With "judge_only" it writes nothing.
CREATE OR REPLACE FUNCTION apply_round(
  q text, changes json, skipped text[], judge_only boolean, OUT conflicts json[], OUT refused text[], OUT changed text[]
) ${INNER_PLPGSQL} AS $$
DECLARE
  moment bigint; complete boolean;
BEGIN
  -- A send or a sweep may change a row between the read and the write. The round is then undone, and judged again.
  LOOP
    BEGIN
      moment := now_ms();
      WITH seen AS MATERIALIZED (
        SELECT c.*, s.ctid AS place, s.value AS old_value, CASE WHEN ${IS_LIVE} THEN s.version END AS old_version,
          CASE WHEN expires <= moment THEN s.owns END AS orphaned
        FROM json_to_recordset(changes) c ${CHANGE}
        LEFT JOIN LATERAL (SELECT ctid, * FROM store WHERE queue = q AND key = c.key LIMIT 1) s ON true
        WHERE name NOT IN (SELECT unnest(skipped))
      ), failed AS MATERIALIZED (
        SELECT name FROM seen WHERE expected <> coalesce(old_version, '')
      ), writes AS MATERIALIZED (
        SELECT * FROM seen WHERE version IS NOT NULL AND NOT judge_only AND name NOT IN (TABLE failed)
      ), added AS (
        INSERT INTO store SELECT q, key, long_key, value, version, moment + ttl, owns FROM writes WHERE place IS NULL AND value IS NOT NULL
      ), replaced AS (
        UPDATE store SET value = w.value, version = w.version, expires = moment + w.ttl, owns = w.owns
        FROM writes w WHERE ctid = w.place AND w.place IS NOT NULL AND w.value IS NOT NULL RETURNING 1
      ), deleted AS (
        DELETE FROM store WHERE ctid = ANY (ARRAY(SELECT place FROM writes WHERE place IS NOT NULL AND value IS NULL)) RETURNING 1
      ), left_over AS (
        INSERT INTO orphans (queue, prefix) SELECT q, unnest(orphaned) FROM writes WHERE orphaned IS NOT NULL
      )
      SELECT count(place) = (SELECT count(*) FROM replaced) + (SELECT count(*) FROM deleted),
        array_agg(coalesce(long_key, key)) FILTER (WHERE value <> '' OR old_value <> ''), ARRAY(TABLE failed),
        ARRAY(
          SELECT json_build_array(name, key, CASE WHEN old_version IS NOT NULL THEN old_value END, old_version)
          FROM seen WHERE expected IS NOT NULL AND name IN (TABLE failed) IS TRUE
        )
      INTO complete, changed, refused, conflicts FROM writes;
      IF complete THEN RETURN; END IF;
      RAISE unique_violation;
    EXCEPTION WHEN unique_violation THEN
      -- With one snapshot for the whole transaction, the row would never be seen.
      IF current_setting('transaction_isolation') <> 'read committed' THEN RAISE; END IF;
    END;
  END LOOP;
END $$;

-- Applies the commit of one message that is being sent. "conflict" is null if there was none, and else is as "conflicts" above.
-- It is empty if the entry was written after the transaction's snapshot.
CREATE OR REPLACE FUNCTION apply_sent_commit(
  q text, changes json, only_adds boolean, judge_only boolean, OUT conflict json[], OUT changed text[]
) ${INNER_PLPGSQL} AS $$
DECLARE
  result record;
BEGIN
  IF current_setting('transaction_isolation') = 'read committed' THEN
    result := apply_round(q, changes, NULL, judge_only);
  ELSE
    BEGIN
      IF only_adds AND NOT judge_only THEN changed := add_entries(q, changes); RETURN; END IF;
    EXCEPTION WHEN unique_violation THEN NULL;
    END;
    BEGIN
      result := apply_round(q, changes, NULL, judge_only);
    EXCEPTION WHEN unique_violation THEN conflict := '{}'; RETURN;
    END;
    -- The sender expects what it was told is there, and this snapshot will never show that.
    IF result.refused <> '{}' AND EXISTS (
      SELECT FROM json_to_recordset(changes) c ${CHANGE} JOIN unnest(result.conflicts) seen ON seen ->> 1 = c.key
      WHERE c.expected NOT IN ('', coalesce(seen ->> 3, ''))
    ) THEN
      RAISE serialization_failure USING MESSAGE = 'could not serialize access to a message with the same id';
    END IF;
  END IF;
  IF result.refused <> '{}' THEN conflict := result.conflicts; END IF;
  changed := result.changed;
END $$;

CREATE OR REPLACE FUNCTION end_delays(q text, ids text[]) RETURNS void ${INNER_PLPGSQL} AS $$
BEGIN
  WITH woken AS MATERIALIZED (
    SELECT place, ${NEXT_SEQ} AS new_seq FROM unnest(ids) its_id, LATERAL (
      SELECT ctid AS place, priority FROM messages WHERE queue || E'\\t' || id = q || E'\\t' || its_id AND wakeable AND due > ${READY} OFFSET 0
    ) m
  )
  UPDATE messages SET due = ${READY}, seq = new_seq, turn = (SELECT new_turn()) FROM woken WHERE ctid = place;
  WITH woken AS (
    UPDATE messages SET not_before = NULL WHERE ctid = ANY (ARRAY(
      SELECT place FROM unnest(ids) its_id, LATERAL (
        SELECT ctid AS place FROM messages
        WHERE queue || E'\\t' || id = q || E'\\t' || its_id AND due = ${BEHIND_KEY} AND not_before IS NOT NULL OFFSET 0
      ) m
    )) RETURNING key
  )
  INSERT INTO changed_keys (queue, key, freed) SELECT q, key, true FROM woken;
  PERFORM wake(q);
END $$;

-- Applies what packCommits() in changes.ts made, except the commits that "skipped" names. The caller holds the queue's lock,
-- and passes "wakes" to end_delays() when it has made its own changes to messages.
CREATE OR REPLACE FUNCTION apply_commits(
  q text, commits text, skipped text[], OUT conflicts json[], OUT refused text[], OUT wakes text[]
) ${INNER_PLPGSQL} SET lock_timeout = '${LOCK_WAIT}' AS $$
DECLARE
  columns text[] := string_to_array(commits, ${COLUMN});
  round text; result record; changed text[]; targets text[];
BEGIN
  FOREACH round IN ARRAY string_to_array(columns[1], ${ROW}) LOOP
    result := apply_round(q, round::json, skipped, false);
    conflicts := conflicts || result.conflicts;
    refused := refused || result.refused;
    changed := changed || result.changed;
  END LOOP;
  PERFORM wake(topic) FROM unnest(announce(q, changed, true)) topic;
  skipped := skipped || refused;
  IF columns[2] <> '' THEN
    SELECT array_agg(id) INTO wakes FROM unnest(string_to_array(columns[2], ${ROW}), string_to_array(columns[3], ${ROW})) w (name, id)
    WHERE name NOT IN (SELECT unnest(skipped));
  END IF;
  IF columns[4] <> '' THEN
    targets := ARRAY(SELECT CASE WHEN name NOT IN (SELECT unnest(skipped)) THEN q END FROM unnest(string_to_array(columns[4], ${ROW})) name);
    IF q = ANY (targets) THEN PERFORM list_queue(q), wake(q), put(columns[5:], NULL, targets, true); END IF;
  END IF;
END $$;

-- Applies the commits that users' transactions have left, oldest first, and counts them. With a null "most", it applies all.
CREATE OR REPLACE FUNCTION apply_pending(q text, most int) RETURNS int ${INNER_PLPGSQL} AS $$
DECLARE
  pending record; wakes text[]; applied int := 0;
BEGIN
  IF NOT EXISTS (SELECT FROM pending_commits WHERE queue = q) THEN RETURN 0; END IF;
  PERFORM lock('take', q);
  FOR pending IN SELECT ctid, content FROM pending_commits WHERE queue = q ORDER BY seq LIMIT most LOOP
    BEGIN
      wakes := (apply_commits(q, pending.content, NULL)).wakes;
      IF wakes IS NOT NULL THEN PERFORM end_delays(q, wakes); END IF;
      DELETE FROM pending_commits WHERE ctid = pending.ctid;
      applied := applied + 1;
    -- An open transaction has sent a message with one of its keys. It stays for a later call, so that the queue goes on.
    EXCEPTION WHEN lock_not_available THEN NULL;
    END;
  END LOOP;
  RETURN applied;
END $$;

CREATE OR REPLACE FUNCTION commit_in_transaction(proof text, q text, commits text, topics text) RETURNS text ${PLPGSQL} AS $$
BEGIN
  IF NOT in_transaction(proof) THEN RETURN 'outside'; END IF;
  INSERT INTO pending_commits (queue, content) VALUES (q, commits);
  RETURN wake_later('done', string_to_array(topics, ${ROW}));
END $$;

-- Applies one commit's changes now, and returns its conflict or null.
CREATE OR REPLACE FUNCTION write_in_transaction(proof text, q text, changes text) RETURNS text ${PLPGSQL} AS $$
DECLARE
  applied record;
BEGIN
  IF NOT in_transaction(proof) THEN RETURN 'outside'; END IF;
  applied := apply_sent_commit(q, changes::json, false, false);
  RETURN wake_later(coalesce(to_json(applied.conflict), 'null')::text, announce(q, applied.changed, false));
END $$;

CREATE OR REPLACE FUNCTION store_commit(receipt text, keep_until bigint, q text, commits text) RETURNS json ${PLPGSQL} AS $$
DECLARE
  answer text := claim(receipt, keep_until, '[]');
  result record;
BEGIN
  IF answer IS NULL THEN
    PERFORM lock('take', q);
    PERFORM apply_pending(q, NULL);
    result := apply_commits(q, commits, NULL);
    IF result.wakes IS NOT NULL THEN PERFORM end_delays(q, result.wakes); END IF;
    answer := coalesce(array_to_json(result.conflicts), '[]');
    IF answer <> '[]' THEN UPDATE receipts SET reply = answer WHERE expires = keep_until AND id = receipt; END IF;
  END IF;
  RETURN json_build_object('now', now_ms(), 'conflicts', answer::json);
END $$;

-- Gives [value, version] or null for each key, until the reply is large.
CREATE OR REPLACE FUNCTION read_entries(q text, keys text[]) RETURNS json ${INNER_PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN json_build_object('now', moment, 'entries', ARRAY(
    SELECT CASE WHEN version IS NOT NULL THEN json_build_array(value, version) END FROM (
      SELECT value, version, sum(octet_length(value)) OVER (ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
      FROM unnest(keys) WITH ORDINALITY k (its_key, n)
      LEFT JOIN LATERAL (SELECT value, version FROM store WHERE queue = q AND key = its_key AND ${IS_LIVE} LIMIT 1) s ON true
    ) e WHERE coalesce(bytes_before, 0) < ${READ_BYTES}
  ));
END $$;

CREATE OR REPLACE FUNCTION store_get(q text, keys text[]) RETURNS json ${PLPGSQL} AS $$
BEGIN
  PERFORM apply_pending(q, NULL);
  RETURN read_entries(q, keys);
END $$;

CREATE OR REPLACE FUNCTION get_in_transaction(proof text, q text, keys text) RETURNS text ${PLPGSQL} AS $$
BEGIN
  IF NOT in_transaction(proof) THEN RETURN 'outside'; END IF;
  RETURN read_entries(q, string_to_array(keys, ${ROW}));
END $$;

-- Gives [key, value, version] for each entry, and whether there are more.
CREATE OR REPLACE FUNCTION store_range(q text, prefix text, after_key text, backwards boolean, most int) RETURNS json ${PLPGSQL} AS $$
DECLARE
  moment bigint; found_rows refcursor; one record; entries json[] := '{}'; bytes bigint := 0;
BEGIN
  PERFORM apply_pending(q, NULL);
  moment := now_ms();
  IF backwards THEN
    OPEN found_rows FOR SELECT coalesce(long_key, key) AS whole_key, value, version FROM store
    WHERE queue = q AND ${startsWith('prefix')} AND key < coalesce(after_key, ${endOf('prefix')}) AND ${IS_LIVE} ORDER BY key DESC LIMIT most + 1;
  ELSE
    OPEN found_rows FOR SELECT coalesce(long_key, key) AS whole_key, value, version FROM store
    WHERE queue = q AND ${startsWith('prefix')} AND key > coalesce(after_key, '') AND ${IS_LIVE} ORDER BY key LIMIT most + 1;
  END IF;
  LOOP
    FETCH found_rows INTO one;
    EXIT WHEN NOT FOUND OR cardinality(entries) = most OR bytes >= ${READ_BYTES};
    entries := entries || json_build_array(one.whole_key, one.value, one.version);
    bytes := bytes + octet_length(one.value);
  END LOOP;
  RETURN json_build_object('now', moment, 'entries', entries, 'more', FOUND);
END $$;
`;
