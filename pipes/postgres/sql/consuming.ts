import { BEHIND_KEY, FIRST_SEQ, LEVEL, MOST_PROMOTED, NEXT_SEQ, PLPGSQL, READY, REPLY_BYTES, ROW } from './constants.js';
import { DELAYED_BEHIND_KEY, STARTED_SEQ } from './keys.js';
import { MOST_PENDING } from './store.js';

/**
 * The takes of a queue run one at a time, under an advisory lock. Nothing here waits for a message's row while it holds that lock,
 * since a user's transaction that acknowledged the message may keep the row locked for any time.
 */
export const consuming = `
-- Returns to the queue the messages that no other lease than these covers, and counts them.
CREATE OR REPLACE FUNCTION reclaim(q text, ids text[]) RETURNS int ${PLPGSQL} AS $$
DECLARE
  fresh int := new_turn();
  held bigint[]; held_turns int[]; returned int; locked bigint[];
BEGIN
  SELECT array_agg(seq), array_agg(turn) INTO held, held_turns FROM (
    SELECT unnest(seqs), unnest(turns) FROM leases WHERE queue = q AND id = ANY (ids)
    EXCEPT SELECT unnest(seqs), unnest(turns) FROM leases WHERE queue = q AND id <> ALL (ids)
  ) l (seq, turn);
  WITH lapsed AS MATERIALIZED (SELECT * FROM find(q, held, held, held_turns)), ours AS MATERIALIZED (
    SELECT ctid AS place, seq, key FROM messages
    WHERE ctid = ANY (ARRAY(SELECT place FROM lapsed)) AND (seq, turn) IN (SELECT seq, turn FROM lapsed) IS TRUE FOR UPDATE SKIP LOCKED
  ), moved AS (
    UPDATE messages SET turn = fresh, crashes = crashes + 1, redelivered = true, not_before = NULL,
      due = CASE WHEN key IS NULL THEN ${READY} ELSE ${BEHIND_KEY} END, seq = CASE WHEN key IS NULL THEN seq ELSE ${STARTED_SEQ} END
    WHERE ctid = ANY (ARRAY(SELECT place FROM ours)) AND NOT flushed
  ), dropped AS (
    DELETE FROM messages WHERE ctid = ANY (ARRAY(SELECT place FROM ours WHERE key IS NOT NULL)) AND flushed
  ), changed AS (
    INSERT INTO changed_keys (queue, key) SELECT DISTINCT q, key FROM ours WHERE key IS NOT NULL
  )
  SELECT (SELECT count(*) FROM ours), ARRAY(SELECT seq FROM lapsed EXCEPT SELECT seq FROM ours) INTO returned, locked;
  DELETE FROM leases WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM leases WHERE queue = q AND id = ANY (ids) AND NOT seqs && locked FOR UPDATE SKIP LOCKED
  ));
  IF returned > 0 THEN PERFORM wake(q); END IF;
  RETURN returned;
END $$;

-- Makes the consumer the queue's active exclusive one, unless another is.
CREATE OR REPLACE FUNCTION own(q text, me text, lease_ms bigint) RETURNS boolean ${PLPGSQL} AS $$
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

-- Returns a line of JSON, which consumer.ts describes, and the messages. The three "from" are those of cursor.ts.
CREATE OR REPLACE FUNCTION take(
  q text, me text, lease_id text, most int, lease_ms bigint, exclusive boolean, streaming boolean,
  rescan boolean, from_seqs bigint[], from_due bigint, from_change bigint, unseen text[], abandoned text[]
) RETURNS text ${PLPGSQL} AS $$
DECLARE
  started timestamptz; moment bigint; ttl bigint; next_lapse bigint; lowest bigint; promoted int; more_keys boolean; applied int;
  from_seq bigint; to_seq bigint; part record;
  lapsed text[]; spared text[]; taken_seqs bigint[]; taken_turns int[]; places tid[]; taken text; listed boolean; filled boolean;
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

  applied := apply_pending(q, ${MOST_PENDING});
  IF rescan THEN
    SELECT array_agg(id) FILTER (WHERE expires <= moment AND (holder <> me OR id = ANY (abandoned))),
      array_agg(id) FILTER (WHERE expires <= moment AND holder = me AND id <> ALL (abandoned)),
      min(expires) FILTER (WHERE expires > moment AND holder <> me)
    INTO lapsed, spared, next_lapse FROM leases WHERE queue = q;
    IF lapsed IS NOT NULL THEN PERFORM reclaim(q, lapsed); END IF;
  END IF;

  SELECT a.more, a.lowest INTO more_keys, lowest FROM advance_keys(q, from_change, from_due) a;

  WITH ripe AS MATERIALIZED (
    SELECT ctid AS place, ${NEXT_SEQ} AS new_seq FROM (
      SELECT ctid, priority FROM messages WHERE queue = q AND due BETWEEN greatest(from_due, 1) AND moment ORDER BY due, seq LIMIT ${MOST_PROMOTED}
    ) m
  )
  UPDATE messages SET due = ${READY}, seq = new_seq, turn = (SELECT new_turn()) FROM ripe WHERE ctid = place;
  GET DIAGNOSTICS promoted = ROW_COUNT;

  -- Each search goes on to the start of the next priority that the cursor knows.
  FOR i IN 0 .. cardinality(from_seqs) LOOP
    from_seq := coalesce(least(from_seqs[i], (from_seqs[i] & -${LEVEL}) + lowest), ${FIRST_SEQ});
    to_seq := coalesce(from_seqs[i + 1] & -${LEVEL}, -(${FIRST_SEQ}));
    SELECT array_agg(seq) AS seqs, array_agg(turn) AS turns, array_agg(ctid) AS places, string_agg(packed, ${ROW}) AS text INTO part FROM (
      SELECT ctid, seq, turn,
        CASE WHEN sum(octet_length(content)) OVER so_far - octet_length(content) < ${REPLY_BYTES} - coalesce(octet_length(taken), 0) THEN pack(m) END AS packed
      FROM messages m WHERE queue = q AND due = ${READY} AND seq >= from_seq AND seq < to_seq AND (seq, turn) NOT IN (SELECT * FROM leased(q, from_seq, 0))
      WINDOW so_far AS (ORDER BY seq ROWS UNBOUNDED PRECEDING) ORDER BY seq LIMIT most - coalesce(cardinality(taken_seqs), 0)
    ) m WHERE packed IS NOT NULL;
    CONTINUE WHEN part.seqs IS NULL;
    taken_seqs := taken_seqs || part.seqs;
    taken_turns := taken_turns || part.turns;
    places := places || part.places;
    taken := concat_ws(${ROW}, taken, part.text);
    EXIT WHEN cardinality(taken_seqs) = most OR octet_length(taken) >= ${REPLY_BYTES};
  END LOOP;
  IF taken IS NOT NULL THEN
    INSERT INTO leases VALUES (q, taken_seqs[cardinality(taken_seqs)], lease_id, me, moment, moment + lease_ms, taken_seqs, taken_turns);
  END IF;
  filled := coalesce(cardinality(taken_seqs) = most OR octet_length(taken) >= ${REPLY_BYTES}, false);
  IF NOT listed AND (streaming OR taken IS NOT NULL) THEN PERFORM list_queue(q); END IF;

  RETURN concat_ws(${ROW}, json_build_object(
    'now', moment, 'ttlMs', ttl, 'spared', spared, 'filled', filled, 
    'more', more_keys OR promoted = ${MOST_PROMOTED} OR applied = ${MOST_PENDING},
    'nextAt', CASE WHEN NOT filled THEN least(
      next_lapse, (SELECT min(due) FROM messages WHERE queue = q AND due > moment),
      (SELECT min(not_before) FROM messages WHERE ${DELAYED_BEHIND_KEY} AND not_before > moment),
      (SELECT min(until) FROM key_holds WHERE queue || E'\\t' = q || E'\\t' AND until > moment)
    ) END,
    'places', array_to_string(places, ' '), 'lastSeq', (SELECT last_value FROM seq), 'tookMs', date_part('epoch', clock_timestamp() - started) * 1000
  ), taken);
END $$;

CREATE OR REPLACE FUNCTION resign(q text, me text, unseen text[]) RETURNS void ${PLPGSQL} AS $$
BEGIN
  PERFORM lock('take', q);
  DELETE FROM leases WHERE queue = q AND id = ANY (unseen);
  UPDATE queues SET owner = NULL, owner_until = NULL WHERE queue = q AND owner = me;
  PERFORM wake(q);
END $$;
`;
