/** Values of `messages.due` that are not times. A message that is out on a lease is still `READY`. */
export const READY = 0;
export const BEHIND_KEY = -1;
export const DEAD = -2;

/** The SQL for the separators of wire.ts. */
export const [COLUMN, ROW, FIELD] = [`E'\\x1d'`, `E'\\x1e'`, `E'\\x1f'`];

/** The most text that one reply carries, beyond its first message. */
export const REPLY_BYTES = 8 * 1024 * 1024;

/**
 * How each function runs. A queue's statistics are always out of date, so the planner is left no choice but the index.
 * The settings last for the call alone, so they reach neither a user's transaction nor a pooler's next client.
 */
export const PLPGSQL = `LANGUAGE plpgsql SET search_path FROM CURRENT
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off`;

/** Times are milliseconds since 1970. A `queue` is the namespace, a tab and the queue's name. */
export const tables = (schema: string): string => `
CREATE SEQUENCE seq;

CREATE TABLE queues (
  queue text COLLATE "C" PRIMARY KEY,
  max_length bigint,
  ttl_ms bigint,
  -- The latest flush deleted the messages before this.
  flushed_seq bigint,
  -- The active exclusive consumer.
  owner text,
  owner_until bigint
);

CREATE TABLE messages (
  queue text COLLATE "C" NOT NULL,
  -- When its delay ends; or ${READY}: ready or leased, ${BEHIND_KEY}: waiting for its key, ${DEAD}: a dead letter.
  due bigint NOT NULL,
  seq bigint NOT NULL,
  -- Rises each time that it comes back, which voids every earlier lease on it.
  turn int NOT NULL DEFAULT 0,
  failures int NOT NULL DEFAULT 0,
  crashes int NOT NULL DEFAULT 0,
  redriven boolean NOT NULL DEFAULT false,
  -- When the delay ends of a message that waits for its key.
  not_before bigint,
  id text NOT NULL,
  key text COLLATE "C",
  error text,
  content text NOT NULL,
  PRIMARY KEY (queue, due, seq)
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false);
CREATE INDEX messages_by_key ON messages ((queue || E'\\t' || key), (due = ${BEHIND_KEY}), seq) WHERE key IS NOT NULL AND due <> ${DEAD};
CREATE INDEX messages_delayed_behind_key ON messages ((queue || E'\\t' || id)) WHERE due = ${BEHIND_KEY} AND not_before IS NOT NULL;

-- One row for all that a take handed out. Taking and renewing write here, and never to a message's row.
CREATE TABLE leases (
  queue text COLLATE "C",
  last_seq bigint,
  id text COLLATE "C",
  holder text NOT NULL,
  taken_at bigint NOT NULL,
  expires bigint NOT NULL,
  seqs bigint[] NOT NULL,
  turns int[] NOT NULL,
  PRIMARY KEY (queue, last_seq, id)
) WITH (vacuum_truncate = false);
ALTER TABLE leases ALTER seqs SET STORAGE EXTERNAL;

-- Keys that gained or lost a message. The next take looks at each, so no sender has to lock a key.
CREATE TABLE changed_keys (
  queue text COLLATE "C",
  seq bigint DEFAULT nextval('seq'),
  key text COLLATE "C" NOT NULL,
  freed boolean NOT NULL DEFAULT false,
  PRIMARY KEY (queue, seq)
) WITH (vacuum_truncate = false);

CREATE TABLE dedupe (
  queue text COLLATE "C",
  id text COLLATE "C",
  message_id text NOT NULL,
  expires bigint NOT NULL,
  PRIMARY KEY (queue, id)
);
CREATE INDEX ON dedupe (expires);

CREATE TABLE bindings (
  namespace text COLLATE "C",
  pattern text COLLATE "C",
  queue text COLLATE "C",
  -- For a pattern with wildcards: the text before the first, and what a dot and the channel must match.
  prefix text COLLATE "C",
  regex text,
  PRIMARY KEY (namespace, pattern, queue)
);
CREATE INDEX ON bindings (namespace) WHERE regex IS NOT NULL;

-- Recent broadcasts and changes to the store, one row for each batch.
CREATE TABLE events (
  seq bigint PRIMARY KEY DEFAULT nextval('seq'),
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  -- Null from a user's transaction, until a sweep finds it committed.
  expires bigint,
  namespace text NOT NULL,
  topics text[] NOT NULL,
  content text NOT NULL
) WITH (vacuum_truncate = false);
CREATE INDEX ON events (xid);
CREATE INDEX ON events (expires);

-- Recent requests, so that one repeated after a lost reply takes effect once.
CREATE TABLE receipts (
  expires bigint,
  id text COLLATE "C",
  reply text,
  PRIMARY KEY (expires, id)
) WITH (vacuum_truncate = false);

CREATE TABLE store (
  queue text COLLATE "C",
  key text COLLATE "C",
  -- The whole of a key that is too long for an index.
  long_key text,
  value text NOT NULL,
  version text NOT NULL,
  expires bigint,
  PRIMARY KEY (queue, key)
);
CREATE INDEX ON store (expires) WHERE expires IS NOT NULL;

CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql AS $$ SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint $$;

CREATE FUNCTION lock(purpose text, q text) RETURNS void LANGUAGE sql
AS $$ SELECT pg_advisory_xact_lock(hashtextextended('${schema} ' || purpose || q, 0)) $$;

-- Only a hint: whoever listens also polls.
CREATE FUNCTION wake(topic text) RETURNS void LANGUAGE sql AS $$ SELECT pg_notify('${schema}', topic) $$;

CREATE FUNCTION pack(m messages) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT concat_ws(${FIELD}, m.seq, m.turn, m.failures, m.crashes, m.redriven, m.id, coalesce(m.key, ''), coalesce(m.error, ''), m.content)
$$;

CREATE FUNCTION leased(q text, from_seq bigint, live_at bigint) RETURNS TABLE (seq bigint, turn int) LANGUAGE sql STABLE
AS $$ SELECT unnest(seqs), unnest(turns) FROM "${schema}".leases WHERE queue = q AND last_seq >= from_seq AND expires > live_at $$;

-- The ready or leased messages in these ranges of seq. Given a list to match, the planner may read the whole queue instead.
CREATE FUNCTION find(q text, firsts bigint[], lasts bigint[]) RETURNS TABLE (place tid, seq bigint, turn int) LANGUAGE sql STABLE AS $$
  SELECT m.* FROM unnest(firsts, lasts) r (first, last),
    LATERAL (SELECT ctid, seq, turn FROM "${schema}".messages WHERE queue = q AND due = ${READY} AND seq BETWEEN first AND last OFFSET 0) m
$$;

-- Returns null for a new request, and else the reply that it got. It waits for a first try that is still running.
CREATE FUNCTION claim(receipt text, keep_until bigint, first_reply text) RETURNS text ${PLPGSQL} AS $$
BEGIN
  INSERT INTO receipts VALUES (keep_until, receipt, first_reply) ON CONFLICT DO NOTHING;
  IF FOUND THEN RETURN NULL; END IF;
  RETURN (SELECT reply FROM receipts WHERE expires = keep_until AND id = receipt);
END $$;

CREATE FUNCTION list_queue(q text) RETURNS void ${PLPGSQL} AS $$
BEGIN
  INSERT INTO queues (queue) SELECT q WHERE NOT EXISTS (SELECT FROM queues WHERE queue = q) ON CONFLICT DO NOTHING;
END $$;

-- Whether the call is inside the transaction that it was meant for. See transactions.ts.
CREATE FUNCTION in_transaction(proof text) RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE proof WHEN 'known' THEN true
    WHEN 'marked' THEN current_setting('notices.marked', true) IS NOT DISTINCT FROM 'yes'
    ELSE pg_current_xact_id()::text = proof END
$$;
`;
