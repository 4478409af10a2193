import { FIELD, PLPGSQL, READY, ROW } from './constants.js';

/** The small functions that the others share. */
export const basics = (schema: string): string => `
CREATE OR REPLACE FUNCTION now_ms() RETURNS bigint LANGUAGE sql AS $$ SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint $$;

CREATE OR REPLACE FUNCTION lock(purpose text, q text) RETURNS void LANGUAGE sql
AS $$ SELECT pg_advisory_xact_lock(hashtextextended('${schema} ' || purpose || q, 0)) $$;

-- A message gets a new turn whenever it is stored, gets another seq or comes back, which voids every earlier lease on it.
-- It is random, since after a crash or a failover the sequence can repeat values that deliveries still hold.
-- random() would not do: a user's session may have seeded it.
CREATE OR REPLACE FUNCTION new_turn() RETURNS int LANGUAGE sql AS $$ SELECT uuid_hash(gen_random_uuid()) & 2147483647 $$;

-- Only a hint: whoever listens also polls. Never call it in a user's transaction, whose commit would then wait for all others that notify.
CREATE OR REPLACE FUNCTION wake(topic text) RETURNS void LANGUAGE sql AS $$ SELECT pg_notify('${schema}', topic) $$;

-- In place of wake() in a user's transaction: adds to a reply what commits.ts needs to call wake_ended().
CREATE OR REPLACE FUNCTION wake_later(reply text, topics text[]) RETURNS text LANGUAGE sql AS $$
  SELECT CASE WHEN topics <> '{}' THEN concat_ws(${ROW}, reply, pg_current_xact_id(), array_to_string(topics, ${ROW})) ELSE reply END
$$;

-- Wakes the topics of the transactions that have ended, and returns the ids of the others.
CREATE OR REPLACE FUNCTION wake_ended(followed json) RETURNS json ${PLPGSQL} AS $$
DECLARE
  snapshot pg_snapshot := pg_current_snapshot();
BEGIN
  SET LOCAL synchronous_commit = off;
  PERFORM wake(topic) FROM json_to_recordset(followed) f (xid xid8, topic text) WHERE pg_visible_in_snapshot(xid, snapshot);
  RETURN to_json(ARRAY(SELECT xid::text FROM json_to_recordset(followed) f (xid xid8) WHERE NOT pg_visible_in_snapshot(xid, snapshot)));
END $$;

CREATE OR REPLACE FUNCTION pack(m messages) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT concat_ws(${FIELD}, m.seq, m.turn, m.failures, m.crashes, m.redriven, m.redelivered, m.id, coalesce(m.key, ''), coalesce(m.error, ''), m.content)
$$;

CREATE OR REPLACE FUNCTION leased(q text, from_seq bigint, live_at bigint) RETURNS TABLE (seq bigint, turn int) LANGUAGE sql STABLE
AS $$ SELECT unnest(seqs), unnest(turns) FROM "${schema}".leases WHERE queue = q AND last_seq >= from_seq AND expires > live_at $$;

-- The ready or leased messages in these runs of seq that still have the run's turn. Given a list to match, the planner may read the whole queue instead.
CREATE OR REPLACE FUNCTION find(q text, firsts bigint[], lasts bigint[], turns int[]) RETURNS TABLE (place tid, seq bigint, turn int) LANGUAGE sql STABLE AS $$
  SELECT m.* FROM ROWS FROM (unnest(firsts), unnest(lasts), unnest(turns)) r (first, last, its_turn), LATERAL (
    SELECT ctid, seq, turn FROM "${schema}".messages WHERE queue = q AND due = ${READY} AND seq BETWEEN first AND last AND turn = its_turn OFFSET 0
  ) m
$$;

-- Returns null for a new request, and else the reply that it got. It waits for a first try that is still running.
CREATE OR REPLACE FUNCTION claim(receipt text, keep_until bigint, first_reply text) RETURNS text ${PLPGSQL} AS $$
BEGIN
  INSERT INTO receipts VALUES (keep_until, receipt, first_reply) ON CONFLICT DO NOTHING;
  IF FOUND THEN RETURN NULL; END IF;
  -- The first try may have been cancelled while it waited for a synchronous standby. A write makes this commit wait in its place.
  UPDATE receipts SET reply = reply WHERE expires = keep_until AND id = receipt RETURNING reply INTO first_reply;
  RETURN first_reply;
END $$;

CREATE OR REPLACE FUNCTION list_queue(q text) RETURNS void ${PLPGSQL} AS $$
BEGIN
  INSERT INTO queues (queue) SELECT q WHERE NOT EXISTS (SELECT FROM queues WHERE queue = q) ON CONFLICT DO NOTHING;
END $$;

-- Whether the call is inside the transaction that it was meant for. See transactions.ts.
CREATE OR REPLACE FUNCTION in_transaction(proof text) RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE proof WHEN 'known' THEN true ELSE pg_current_xact_id()::text = proof END
$$;
`;
