import { BEHIND_KEY, DEAD, INNER_PLPGSQL, PLPGSQL, READY, REPLY_BYTES, ROW } from './constants.js';
import { MOST_PENDING } from './store.js';

// How many delayed messages, and how many keys, one take makes ready.
export const MOST_PROMOTED = 1000;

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
  WITH lapsed AS MATERIALIZED (SELECT * FROM find(q, held, held, held_turns)), moved AS (
    UPDATE messages SET turn = fresh, crashes = crashes + 1, redelivered = true WHERE ctid = ANY (ARRAY(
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

-- Lets the first message of each changed key go, unless one is under way. One that had to wait joins the queue where its key was freed.
CREATE OR REPLACE FUNCTION advance_keys(q text, from_change bigint, OUT changes int, OUT last_change bigint, OUT released int, OUT lowest bigint) ${PLPGSQL} AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM changed_keys WHERE queue = q AND seq >= from_change) THEN changes := 0; RETURN; END IF;
  WITH changed AS (
    DELETE FROM changed_keys WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM changed_keys WHERE queue = q AND seq >= from_change ORDER BY seq LIMIT ${MOST_PROMOTED}
    )) RETURNING *
  ), firsts AS MATERIALIZED (
    SELECT first.ctid AS place, freed_seq FROM (SELECT key, max(seq) FILTER (WHERE freed) AS freed_seq FROM changed GROUP BY key) c, LATERAL (
      SELECT ctid, due FROM messages m WHERE m.queue || E'\\t' || m.key = q || E'\\t' || c.key AND m.key IS NOT NULL AND due <> ${DEAD}
      ORDER BY due = ${BEHIND_KEY}, seq LIMIT 1
    ) first WHERE first.due = ${BEHIND_KEY}
  ), moved AS (
    UPDATE messages SET due = CASE WHEN not_before > now_ms() THEN not_before ELSE ${READY} END,
      seq = greatest(seq, freed_seq), turn = (SELECT new_turn())
    FROM firsts WHERE ctid = place RETURNING seq, due
  )
  SELECT * INTO changes, last_change, released, lowest
  FROM (SELECT count(*), max(seq) FROM changed) c, (SELECT count(*) FILTER (WHERE due = ${READY}), min(seq) FROM moved) m;
END $$;

-- Returns a line of JSON, which consumer.ts describes, and the messages. The three "from" are those of cursor.ts.
CREATE OR REPLACE FUNCTION take(
  q text, me text, lease_id text, most int, lease_ms bigint, exclusive boolean, streaming boolean,
  rescan boolean, from_seq bigint, from_due bigint, from_change bigint, unseen text[], abandoned text[]
) RETURNS text ${PLPGSQL} AS $$
DECLARE
  started timestamptz; moment bigint; ttl bigint; next_lapse bigint; lowest bigint; promoted int; changes int; applied int;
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

  SELECT a.changes, a.lowest INTO changes, lowest FROM advance_keys(q, from_change) a;
  from_seq := least(from_seq, lowest);

  WITH ripe AS MATERIALIZED (
    SELECT ctid AS place, nextval('seq') AS new_seq FROM (
      SELECT ctid FROM messages WHERE queue = q AND due BETWEEN greatest(from_due, 1) AND moment ORDER BY due, seq LIMIT ${MOST_PROMOTED}
    ) m
  )
  UPDATE messages SET due = ${READY}, seq = new_seq, turn = (SELECT new_turn()) FROM ripe WHERE ctid = place;
  GET DIAGNOSTICS promoted = ROW_COUNT;

  SELECT array_agg(seq), array_agg(turn), array_agg(ctid), string_agg(packed, ${ROW}) INTO taken_seqs, taken_turns, places, taken FROM (
    SELECT ctid, seq, turn, CASE WHEN sum(octet_length(content)) OVER so_far - octet_length(content) < ${REPLY_BYTES} THEN pack(m) END AS packed
    FROM messages m WHERE queue = q AND due = ${READY} AND seq >= from_seq AND (seq, turn) NOT IN (SELECT * FROM leased(q, from_seq, 0))
    WINDOW so_far AS (ORDER BY seq ROWS UNBOUNDED PRECEDING) ORDER BY seq LIMIT most
  ) m WHERE packed IS NOT NULL;
  IF taken IS NOT NULL THEN
    INSERT INTO leases VALUES (q, taken_seqs[cardinality(taken_seqs)], lease_id, me, moment, moment + lease_ms, taken_seqs, taken_turns);
  END IF;
  filled := coalesce(cardinality(taken_seqs) = most OR octet_length(taken) >= ${REPLY_BYTES}, false);
  IF NOT listed AND (streaming OR taken IS NOT NULL) THEN PERFORM list_queue(q); END IF;

  RETURN concat_ws(${ROW}, json_build_object(
    'now', moment, 'ttlMs', ttl, 'spared', spared, 'filled', filled, 
    'more', greatest(changes, promoted) = ${MOST_PROMOTED} OR applied = ${MOST_PENDING},
    'nextAt', CASE WHEN NOT filled THEN least(next_lapse, (SELECT min(due) FROM messages WHERE queue = q AND due > moment)) END,
    'places', array_to_string(places, ' '), 'lastSeq', (SELECT last_value FROM seq), 'tookMs', date_part('epoch', clock_timestamp() - started) * 1000
  ), taken);
END $$;

-- Applies the commits of the dispositions whose messages are still held, and keeps those so until the transaction ends.
-- A commit's name is its message's "seq.turn". It returns the names of those that are not held, and two lists of rows to leave alone:
-- those whose commit met a conflict, and those that an open transaction has locked.
CREATE OR REPLACE FUNCTION commit_if_held(
  q text, commits text, seqs bigint[], turns int[], renews boolean[],
  OUT unheld text[], OUT conflicts json[], OUT conflicted tid[], OUT conflicted_seqs bigint[], OUT locked tid[], OUT wakes text[]
) ${INNER_PLPGSQL} AS $$
DECLARE
  names text[]; places tid[]; refused text[];
BEGIN
  PERFORM apply_pending(q, NULL);
  WITH asked AS MATERIALIZED (
    SELECT its_seq || '.' || its_turn AS name, renew, (
      SELECT ctid FROM messages WHERE queue = q AND due = ${READY} AND seq = its_seq AND turn = its_turn
    ) AS place FROM unnest(seqs, turns, renews) d (its_seq, its_turn, renew)
  ), ours AS MATERIALIZED (
    -- A renewal needs no lock on the row, so a handler can save its progress after it has acknowledged in a transaction.
    SELECT ctid AS place FROM messages WHERE ctid = ANY (ARRAY(SELECT place FROM asked WHERE place IS NOT NULL AND NOT renew)) FOR UPDATE SKIP LOCKED
  )
  SELECT array_agg(name), array_agg(place), array_agg(name) FILTER (WHERE NOT held), array_agg(place) FILTER (WHERE NOT held AND place IS NOT NULL)
  INTO names, places, unheld, locked FROM (SELECT *, place IS NOT NULL AND (renew OR place IN (TABLE ours)) AS held FROM asked) a;
  SELECT * INTO conflicts, refused, wakes FROM apply_commits(q, commits, unheld);
  IF refused <> '{}' THEN
    SELECT array_agg(place), array_agg(split_part(name, '.', 1)::bigint) INTO conflicted, conflicted_seqs
    FROM unnest(names, places) d (name, place) WHERE name = ANY (refused);
  END IF;
END $$;

-- Each step is one disposition, for runs of messages as find() takes them. Returns "seq.turn" for each message that was no longer held,
-- and then, if a commit was not applied, a line of JSON that settler.ts describes. The last four arguments are for commit_if_held().
-- renewed_ms is null unless a step renews. It is then for how long an exclusive consumer stays the active one, or 0 for any other.
CREATE OR REPLACE FUNCTION settle(
  receipt text, keep_until bigint, q text, me text, renewed_ms bigint, steps json, ended text[], lowest bigint,
  commits text, commit_seqs bigint[], commit_turns int[], commit_renews boolean[]
) RETURNS text ${PLPGSQL} AS $$
DECLARE
  answer text := claim(receipt, keep_until, '');
  step record; places tid[]; done bigint[]; done_turns int[]; free_keys text[]; missing bigint[]; missing_turns int[];
  lost text[]; wakes boolean;
  unheld text[]; conflicts json[]; conflicted tid[]; conflicted_seqs bigint[]; locked tid[]; ids_to_wake text[];
  acks int := 0; fails int := 0;
BEGIN
  IF answer IS NOT NULL THEN RETURN answer; END IF;
  IF renewed_ms IS NOT NULL OR commits IS NOT NULL THEN PERFORM lock('take', q); END IF;
  IF commits IS NOT NULL THEN
    SELECT * INTO unheld, conflicts, conflicted, conflicted_seqs, locked, ids_to_wake
    FROM commit_if_held(q, commits, commit_seqs, commit_turns, commit_renews);
  END IF;
  IF renewed_ms > 0 THEN UPDATE queues SET owner_until = now_ms() + renewed_ms WHERE queue = q AND owner = me; END IF;
  FOR step IN
    SELECT * FROM json_to_recordset(steps)
      s (
        kind text, firsts bigint[], lasts bigint[], turns int[], count int, ms bigint, failures int, failed boolean, error text,
        wakeable boolean, lease text, "takenAt" bigint
      )
  LOOP
    free_keys := NULL;
    places := ARRAY(SELECT place FROM find(q, step.firsts, step.lasts, step.turns));
    IF conflicted || locked IS NOT NULL THEN places := ARRAY(SELECT unnest(places) EXCEPT SELECT unnest(conflicted || locked)); END IF;
    -- The turn is checked again below, since a row may have changed meanwhile. It would then have one that no delivery has yet.
    IF step.kind = 'ack' THEN
      WITH gone AS (DELETE FROM messages WHERE ctid = ANY (places) AND turn IN (SELECT unnest(step.turns)) IS TRUE RETURNING seq, turn, key)
      SELECT array_agg(seq), array_agg(turn), array_agg(key) FILTER (WHERE key IS NOT NULL) INTO done, done_turns, free_keys FROM gone;
      acks := acks + coalesce(cardinality(done), 0);
    ELSIF step.kind = 'renew' THEN
      SELECT array_agg(seq), array_agg(turn) INTO done, done_turns FROM messages WHERE ctid = ANY (places) AND turn IN (SELECT unnest(step.turns)) IS TRUE;
      INSERT INTO leases SELECT q, max(seq), step.lease, me, step."takenAt", now_ms() + step.ms, done, done_turns
      FROM unnest(done) seq HAVING count(*) > 0;
    ELSE
      SELECT array_agg(seq), array_agg(turn), array_agg(ctid) INTO done, done_turns, places FROM (
        SELECT seq, turn, ctid FROM messages WHERE ctid = ANY (places) AND turn IN (SELECT unnest(step.turns)) IS TRUE FOR UPDATE SKIP LOCKED
      ) m;
      WITH moved AS (
        UPDATE messages SET turn = (SELECT new_turn()),
          due = CASE WHEN step.kind = 'deadLetter' THEN ${DEAD} WHEN step.ms > 0 THEN now_ms() + step.ms ELSE ${READY} END,
          seq = CASE step.kind WHEN 'release' THEN seq ELSE nextval('seq') END,
          error = CASE step.kind WHEN 'release' THEN error ELSE step.error END,
          failures = coalesce(step.failures, failures), redelivered = true, wakeable = wakeable OR step.wakeable IS TRUE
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
    SELECT array_agg(seq), array_agg(turn) INTO missing, missing_turns FROM (
      SELECT generate_series(first, last), turn FROM unnest(step.firsts, step.lasts, step.turns) r (first, last, turn)
      EXCEPT SELECT * FROM unnest(done, done_turns)
    ) m (seq, turn);
    -- What a flush deleted needs no disposition.
    lost := lost || ARRAY(
      SELECT seq || '.' || turn FROM unnest(missing, missing_turns) m (seq, turn)
      WHERE seq > coalesce((SELECT flushed_seq FROM queues WHERE queue = q), 0)
    );
    -- A row that is still there is locked by an open transaction. A lapsed lease hides it until that ends, and no longer.
    INSERT INTO leases SELECT q, seq, receipt, '', now_ms(), 1, ARRAY[seq], ARRAY[turn] FROM find(q, missing, missing, missing_turns)
    WHERE (place = ANY (conflicted)) IS NOT TRUE ON CONFLICT DO NOTHING;
  END LOOP;
  DELETE FROM leases WHERE queue = q AND last_seq >= lowest AND id = ANY (ended) AND (seqs && conflicted_seqs) IS NOT TRUE;
  IF ids_to_wake IS NOT NULL THEN PERFORM end_delays(q, ids_to_wake); END IF;
  IF acks + fails > 0 THEN INSERT INTO totals VALUES (q, acks, fails); END IF;
  IF wakes THEN PERFORM wake(q); END IF;
  answer := coalesce(array_to_string(lost, ' '), '');
  IF unheld IS NOT NULL OR conflicted IS NOT NULL THEN
    answer := answer || ${ROW} || json_build_object('unheld', unheld, 'conflicts', conflicts);
  END IF;
  IF answer <> '' THEN UPDATE receipts SET reply = answer WHERE expires = keep_until AND id = receipt; END IF;
  RETURN answer;
END $$;

-- Deletes a message that still has this turn, and returns its key, or '' if it has none, or null if it is not there.
-- It tries the place where the take found it first. A serializable transaction that searched the index would conflict with those that send.
CREATE OR REPLACE FUNCTION remove(q text, message bigint, its_turn int, place tid) RETURNS text ${INNER_PLPGSQL} AS $$
DECLARE
  its_key text;
BEGIN
  DELETE FROM messages WHERE ctid = place AND (queue = q AND due = ${READY} AND seq = message AND turn = its_turn) IS TRUE
  RETURNING coalesce(key, '') INTO its_key;
  -- VACUUM FULL, for one, moves rows.
  IF NOT FOUND THEN
    DELETE FROM messages WHERE queue = q AND due = ${READY} AND seq = message AND turn = its_turn RETURNING coalesce(key, '') INTO its_key;
  END IF;
  RETURN its_key;
END $$;

-- It takes text alone, which every library passes in the same way. The last two are as for commit_in_transaction(), or empty.
CREATE OR REPLACE FUNCTION ack_in_transaction(
  proof text, q text, seq_text text, turn_text text, place_text text, commits text, topics text
) RETURNS text ${PLPGSQL} AS $$
DECLARE
  acked text := coalesce(current_setting('notices.acked', true), '');
  mark text := format('(%s.%s)', seq_text, turn_text);
  woken text[] := string_to_array(topics, ${ROW});
  its_key text;
BEGIN
  IF NOT in_transaction(proof) THEN RETURN 'outside'; END IF;
  IF current_setting('transaction_isolation') = 'read committed' THEN
    its_key := remove(q, seq_text::bigint, turn_text::int, place_text::tid);
  ELSE
    BEGIN
      its_key := remove(q, seq_text::bigint, turn_text::int, place_text::tid);
    EXCEPTION WHEN serialization_failure THEN
      -- At repeatable read, only a change to the row causes this. A serializable transaction has to hear of it, and start again.
      IF current_setting('transaction_isolation') = 'serializable' THEN RAISE; END IF;
      RETURN 'lost';
    END;
  END IF;
  -- Acknowledging twice in one transaction is harmless.
  IF its_key IS NULL THEN RETURN CASE WHEN strpos(acked, mark) > 0 THEN 'done' ELSE 'lost' END; END IF;
  INSERT INTO totals VALUES (q, 1, 0);
  PERFORM set_config('notices.acked', acked || mark, true);
  IF commits <> '' THEN INSERT INTO pending_commits (queue, content) VALUES (q, commits); END IF;
  IF its_key <> '' THEN
    INSERT INTO changed_keys (queue, key, freed) VALUES (q, its_key, true);
    woken := woken || q;
  END IF;
  RETURN wake_later('done', woken);
END $$;

CREATE OR REPLACE FUNCTION resign(q text, me text, unseen text[]) RETURNS void ${PLPGSQL} AS $$
BEGIN
  PERFORM lock('take', q);
  DELETE FROM leases WHERE queue = q AND id = ANY (unseen);
  UPDATE queues SET owner = NULL, owner_until = NULL WHERE queue = q AND owner = me;
  PERFORM wake(q);
END $$;
`;
