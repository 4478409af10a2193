import { BEHIND_KEY, COLUMN, DEAD, EVENT_MS, FIRST_SEQ, INNER_PLPGSQL, LEVEL, LOCK_WAIT, PLPGSQL, READY, ROW } from './constants.js';

/** `batch` and `columns` are as `packBatch` in wire.ts makes them, followed for a send by those of `packSentCommits`. */
export const sending = `
-- Stores item picks[i] of the batch, or with no picks item i, on queue targets[i] unless that is null.
-- "by_commit" says that commits send them.
CREATE OR REPLACE FUNCTION put(columns text[], picks int[], targets text[], by_commit boolean) RETURNS void ${INNER_PLPGSQL} AS $$
DECLARE
  ids text[] := string_to_array(columns[2], ${ROW});
  contents text[] := string_to_array(columns[3], ${ROW});
  keys text[] := string_to_array(columns[4], ${ROW}, '');
  delays bigint[] := string_to_array(columns[5], ${ROW}, '');
  priorities smallint[] := string_to_array(columns[10], ${ROW}, '');
  only_adds boolean[] := string_to_array(columns[12], ${ROW}, '');
  moment bigint := now_ms();
  fresh int := new_turn();
BEGIN
  INSERT INTO messages (queue, due, seq, turn, not_before, id, key, priority, content, wakeable)
  SELECT queue, CASE WHEN keys[n] IS NULL THEN coalesce(moment + delays[n], ${READY}) ELSE ${BEHIND_KEY} END,
    nextval('seq') - coalesce(priorities[n], 0) * ${LEVEL}, fresh, moment + delays[n], ids[n], keys[n], coalesce(priorities[n], 0), contents[n], by_commit OR only_adds[n] IS NOT NULL
  FROM (SELECT queue, coalesce(picks[i], i::int) AS n FROM unnest(targets) WITH ORDINALITY t (queue, i) WHERE queue IS NOT NULL) t;
  IF columns[4] <> '' THEN
    INSERT INTO changed_keys (queue, key)
    SELECT queue, keys[coalesce(picks[i], i::int)] FROM unnest(targets) WITH ORDINALITY t (queue, i)
    WHERE queue IS NOT NULL AND keys[coalesce(picks[i], i::int)] IS NOT NULL GROUP BY 1, 2 ORDER BY min(i);
  END IF;
END $$;

-- How many more messages a queue takes.
CREATE OR REPLACE FUNCTION room(q text, most bigint) RETURNS bigint ${PLPGSQL} AS $$
DECLARE
  moment bigint := now_ms();
BEGIN
  RETURN most - (
    SELECT count(*) FROM (SELECT FROM messages WHERE queue = q AND due > ${DEAD} AND (seq, turn) NOT IN (SELECT * FROM leased(q, ${FIRST_SEQ}, moment)) LIMIT most) m
  );
END $$;

-- Returns the id of the message that has this de-duplication id, or null if none had. With a message, that one now has it.
-- A duplicate locks nothing. The result is '' for a message that the transaction's snapshot cannot see.
CREATE OR REPLACE FUNCTION deduplicate(q text, dedupe_id text, message text, ms bigint) RETURNS text ${PLPGSQL} AS $$
DECLARE
  seen dedupe;
  read_committed boolean := current_setting('transaction_isolation') = 'read committed';
BEGIN
  LOOP
    -- It writes before it reads: serializable transactions that read a page of the index and then add to it conflict.
    IF message IS NOT NULL AND read_committed THEN
      INSERT INTO dedupe VALUES (q, dedupe_id, message, now_ms() + ms) ON CONFLICT DO NOTHING;
      IF FOUND THEN RETURN NULL; END IF;
    ELSIF message IS NOT NULL THEN
      BEGIN
        INSERT INTO dedupe VALUES (q, dedupe_id, message, now_ms() + ms);
        RETURN NULL;
      EXCEPTION WHEN unique_violation THEN NULL;
      END;
    END IF;
    SELECT * INTO seen FROM dedupe WHERE queue = q AND id = dedupe_id;
    IF seen.expires > now_ms() THEN RETURN seen.message_id; END IF;
    IF message IS NULL THEN RETURN NULL; END IF;
    IF NOT FOUND AND NOT read_committed THEN RETURN ''; END IF;
    DELETE FROM dedupe WHERE queue = q AND id = dedupe_id AND message_id = seen.message_id;
  END LOOP;
END $$;

-- Applies the commits of a whole batch, if they only add entries and none of those is there. Returns the topics to wake, or else null.
CREATE OR REPLACE FUNCTION add_all_entries(columns text[], own_transaction boolean) RETURNS text[] ${INNER_PLPGSQL} AS $$
DECLARE
  each_queue record; woken text[] := '{}';
BEGIN
  FOR each_queue IN
    SELECT q, '[' || string_agg(substr(changes, 2, length(changes) - 2), ',') || ']' AS changes
    FROM unnest(string_to_array(columns[1], ${ROW}), string_to_array(columns[11], ${ROW})) t (q, changes) WHERE changes NOT IN ('', '[]') GROUP BY q
  LOOP
    woken := woken || announce(each_queue.q, add_entries(each_queue.q, each_queue.changes::json), own_transaction);
  END LOOP;
  RETURN woken;
EXCEPTION WHEN unique_violation THEN RETURN NULL;
END $$;

-- Returns, as JSON, the items that were not simply stored, and the topics to wake. In a user's transaction it takes no lock that others would wait for.
CREATE OR REPLACE FUNCTION send_batch(space text, batch text, own_transaction boolean, OUT answer text, OUT woken text[]) ${INNER_PLPGSQL} AS $$
DECLARE
  columns text[] := string_to_array(batch, ${COLUMN});
  targets text[] := string_to_array(columns[1], ${ROW}, '');
  channels text[] := string_to_array(columns[6], ${ROW}, '');
  modes text[] := string_to_array(columns[7], ${ROW}, '');
  dedupe_ids text[] := string_to_array(columns[8], ${ROW}, '');
  dedupe_ms bigint[] := string_to_array(columns[9], ${ROW}, '');
  only_adds boolean[] := string_to_array(columns[12], ${ROW}, '');
  commits text[]; applied record; topics text[]; one_by_one boolean;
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
    SELECT CASE WHEN own_transaction THEN now_ms() + ${EVENT_MS} END, space, ARRAY(SELECT DISTINCT c FROM unnest(channels) c WHERE c IS NOT NULL),
      string_agg(content, ${ROW})
    FROM unnest(channels, string_to_array(columns[3], ${ROW})) WITH ORDINALITY t (channel, content, n)
    WHERE channel IS NOT NULL AND n NOT IN (SELECT unnest(unrouted)) HAVING count(*) > 0;
    woken := ARRAY[space];
  END IF;

  FOR q IN SELECT t FROM unnest(targets) t WHERE t IS NOT NULL GROUP BY t ORDER BY t LOOP
    SELECT max_length INTO most FROM queues WHERE queue = q;
    IF NOT FOUND AND own_transaction THEN PERFORM list_queue(q); END IF;
    IF most IS NOT NULL THEN
      IF own_transaction THEN PERFORM lock('length', q); END IF;
      limited := limited || q;
      rooms := rooms || room(q, most);
    END IF;
    IF own_transaction AND columns[11] <> '' THEN
      IF false = ANY (only_adds) THEN PERFORM lock('take', q); END IF;
      PERFORM apply_pending(q, NULL);
    END IF;
    woken := woken || q;
  END LOOP;

  one_by_one := limited IS NOT NULL OR columns[8] <> '';
  IF own_transaction AND (one_by_one OR columns[11] <> '') THEN SET LOCAL lock_timeout = '${LOCK_WAIT}'; END IF;
  IF columns[11] <> '' AND NOT one_by_one THEN
    IF (false = ANY (only_adds)) IS NOT TRUE THEN topics := add_all_entries(columns, own_transaction); END IF;
    one_by_one := topics IS NULL;
    woken := woken || topics;
  END IF;

  IF one_by_one THEN
    commits := string_to_array(columns[11], ${ROW}, '');
    ids := string_to_array(columns[2], ${ROW});
    FOR i IN 1 .. cardinality(targets) LOOP
      item := coalesce(picks[i], i);
      place := array_position(limited, targets[i]);
      earlier := NULL;
      IF dedupe_ids[item] IS NOT NULL THEN
        earlier := deduplicate(targets[i], dedupe_ids[item], CASE WHEN rooms[place] <= 0 THEN NULL ELSE ids[item] END, dedupe_ms[item]);
      END IF;
      IF commits[item] IS NOT NULL THEN
        applied := apply_sent_commit(targets[i], commits[item]::json, only_adds[item], earlier IS NOT NULL OR rooms[place] <= 0 IS TRUE);
        IF applied.conflict IS NOT NULL THEN
          IF dedupe_ids[item] IS NOT NULL AND earlier IS NULL THEN
            DELETE FROM dedupe WHERE queue = targets[i] AND id = dedupe_ids[item] AND message_id = ids[item];
          END IF;
          outcomes := outcomes || json_build_array(item - 1, 'conflict', applied.conflict);
          targets[i] := NULL;
          CONTINUE;
        END IF;
        woken := woken || ARRAY(SELECT unnest(announce(targets[i], applied.changed, own_transaction)) EXCEPT SELECT unnest(woken));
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

  PERFORM put(columns, picks, targets, false);
  answer := coalesce(array_to_json(outcomes), '[]');
END $$;

CREATE OR REPLACE FUNCTION send(receipt text, keep_until bigint, space text, batch text) RETURNS text ${PLPGSQL} AS $$
DECLARE
  answer text := claim(receipt, keep_until, '[]');
  sent record;
BEGIN
  IF answer IS NOT NULL THEN RETURN answer; END IF;
  sent := send_batch(space, batch, true);
  answer := sent.answer;
  PERFORM wake(topic) FROM unnest(sent.woken) topic;
  IF answer <> '[]' THEN UPDATE receipts SET reply = answer WHERE expires = keep_until AND id = receipt; END IF;
  RETURN answer;
END $$;

CREATE OR REPLACE FUNCTION send_in_user_transaction(proof text, space text, batch text) RETURNS text ${PLPGSQL} AS $$
DECLARE
  sent record;
BEGIN
  IF NOT in_transaction(proof) THEN RETURN 'outside'; END IF;
  sent := send_batch(space, batch, false);
  RETURN wake_later(sent.answer, sent.woken);
END $$;
`;
