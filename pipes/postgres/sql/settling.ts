import { BEHIND_KEY, DEAD, INNER_PLPGSQL, LEVEL, NEXT_SEQ, PLPGSQL, READY, ROW } from './constants.js';
import { FORMER_SEQ, STARTED_SEQ } from './keys.js';

export const settling = `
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
-- "holds" says that a step holds its key.
CREATE OR REPLACE FUNCTION settle(
  receipt text, keep_until bigint, q text, me text, renewed_ms bigint, steps json, holds boolean, ended text[], lowest bigint,
  commits text, commit_seqs bigint[], commit_turns int[], commit_renews boolean[]
) RETURNS text ${PLPGSQL} AS $$
DECLARE
  answer text := claim(receipt, keep_until, '');
  step record; places tid[]; done bigint[]; done_turns int[]; its_keys text[]; any_flushed boolean; missing bigint[]; missing_turns int[];
  lost text[]; wakes boolean;
  unheld text[]; conflicts json[]; conflicted tid[]; conflicted_seqs bigint[]; locked tid[]; ids_to_wake text[];
  acks int := 0; fails int := 0;
BEGIN
  IF answer IS NOT NULL THEN RETURN answer; END IF;
  IF renewed_ms IS NOT NULL OR commits IS NOT NULL OR holds THEN PERFORM lock('take', q); END IF;
  IF commits IS NOT NULL THEN
    SELECT * INTO unheld, conflicts, conflicted, conflicted_seqs, locked, ids_to_wake
    FROM commit_if_held(q, commits, commit_seqs, commit_turns, commit_renews);
  END IF;
  IF renewed_ms > 0 THEN UPDATE queues SET owner_until = now_ms() + renewed_ms WHERE queue = q AND owner = me; END IF;
  FOR step IN
    SELECT * FROM json_to_recordset(steps)
      s (
        kind text, firsts bigint[], lasts bigint[], turns int[], count int, ms bigint, failures int, failed boolean, error text,
        wakeable boolean, unstarted boolean, "holdMs" bigint, lease text, "takenAt" bigint
      )
  LOOP
    its_keys := NULL;
    places := ARRAY(SELECT place FROM find(q, step.firsts, step.lasts, step.turns));
    IF conflicted || locked IS NOT NULL THEN places := ARRAY(SELECT unnest(places) EXCEPT SELECT unnest(conflicted || locked)); END IF;
    -- The turn is checked again below, since a row may have changed meanwhile. It would then have one that no delivery has yet.
    IF step.kind = 'ack' THEN
      WITH gone AS (DELETE FROM messages WHERE ctid = ANY (places) AND turn IN (SELECT unnest(step.turns)) IS TRUE RETURNING seq, turn, key)
      SELECT array_agg(seq), array_agg(turn), array_agg(key) FILTER (WHERE key IS NOT NULL) INTO done, done_turns, its_keys FROM gone;
      acks := acks + coalesce(cardinality(done), 0);
    ELSIF step.kind = 'renew' THEN
      SELECT array_agg(seq), array_agg(turn) INTO done, done_turns FROM messages WHERE ctid = ANY (places) AND turn IN (SELECT unnest(step.turns)) IS TRUE;
      INSERT INTO leases SELECT q, max(seq), step.lease, me, step."takenAt", now_ms() + step.ms, done, done_turns
      FROM unnest(done) seq HAVING count(*) > 0;
    ELSE
      SELECT array_agg(seq), array_agg(turn), array_agg(ctid), array_agg(key) FILTER (WHERE key IS NOT NULL), bool_or(flushed)
      INTO done, done_turns, places, its_keys, any_flushed FROM (
        SELECT seq, turn, ctid, key, flushed FROM messages WHERE ctid = ANY (places) AND turn IN (SELECT unnest(step.turns)) IS TRUE FOR UPDATE SKIP LOCKED
      ) m;
      IF step."holdMs" > 0 THEN PERFORM add_holds(q, its_keys, 'limited', step."holdMs"); END IF;
      IF any_flushed AND step.kind <> 'deadLetter' THEN DELETE FROM messages WHERE ctid = ANY (places) AND flushed; END IF;
      UPDATE messages SET turn = (SELECT new_turn()),
        due = CASE WHEN step.kind = 'deadLetter' THEN ${DEAD} WHEN key IS NOT NULL THEN ${BEHIND_KEY} WHEN step.ms > 0 THEN now_ms() + step.ms ELSE ${READY} END,
        not_before = CASE WHEN key IS NOT NULL AND step.ms > 0 THEN now_ms() + step.ms END,
        seq = CASE WHEN step.kind = 'deadLetter' THEN nextval('seq')
          WHEN key IS NOT NULL THEN CASE WHEN step.unstarted THEN ${FORMER_SEQ} ELSE ${STARTED_SEQ} END
          WHEN step.kind = 'release' THEN seq ELSE ${NEXT_SEQ} END,
        error = CASE step.kind WHEN 'release' THEN error ELSE step.error END,
        failures = coalesce(step.failures, failures), redelivered = true, wakeable = wakeable OR step.wakeable IS TRUE
      WHERE ctid = ANY (places);
      IF step.failed THEN fails := fails + coalesce(cardinality(done), 0); END IF;
      wakes := wakes OR step.kind <> 'deadLetter';
    END IF;
    IF its_keys IS NOT NULL THEN
      INSERT INTO changed_keys (queue, key, freed) SELECT q, unnest(its_keys), step.kind <> 'release';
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
      WHERE seq & (${LEVEL} - 1) > coalesce((SELECT flushed_seq FROM queues WHERE queue = q), 0)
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
  DELETE FROM messages WHERE ctid = place AND (queue = q AND due = ${READY} AND seq = message AND turn = its_turn AND NOT flushed) IS TRUE
  RETURNING coalesce(key, '') INTO its_key;
  -- VACUUM FULL, for one, moves rows.
  IF NOT FOUND THEN
    DELETE FROM messages WHERE queue = q AND due = ${READY} AND seq = message AND turn = its_turn AND NOT flushed
    RETURNING coalesce(key, '') INTO its_key;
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
`;
