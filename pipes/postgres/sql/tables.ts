import { BEHIND_KEY, DEAD, READY, STARTED } from './constants.js';

// Times are milliseconds since 1970. A `queue` is the namespace, a tab and the queue's name.
const version1 = `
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
  -- From new_turn(). With seq, it names the message in leases, deliveries and refs.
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

-- What finished and failed. Each settlement adds a row, so that none waits for another's lock, and a sweep adds them up.
CREATE TABLE totals (
  queue text COLLATE "C" NOT NULL,
  finished bigint NOT NULL,
  failed bigint NOT NULL,
  summed boolean NOT NULL DEFAULT false
) WITH (vacuum_truncate = false);
CREATE INDEX ON totals (summed, queue);
-- With no primary key, a publication for all tables would make every DELETE fail.
ALTER TABLE totals REPLICA IDENTITY FULL;
`;

const version2 = `
-- See read_events(). The default is not volatile, so the table is not rewritten.
ALTER TABLE events ADD written_at timestamptz NOT NULL DEFAULT statement_timestamp();
CREATE INDEX ON events (written_at);

-- The messages that are there already get true for both, since nothing says otherwise.
ALTER TABLE messages
  -- It has come back to its queue, in any way.
  ADD redelivered boolean NOT NULL DEFAULT true,
  -- It was sent or retried with a commit, so another may end its delay.
  ADD wakeable boolean NOT NULL DEFAULT true;
ALTER TABLE messages ALTER redelivered SET DEFAULT false, ALTER wakeable SET DEFAULT false;
CREATE INDEX messages_to_wake ON messages ((queue || E'\\t' || id)) WHERE wakeable AND due > ${READY};

-- See keys.ts.
ALTER TABLE messages
  ADD priority smallint NOT NULL DEFAULT 0,
  -- The seq that a ready row had behind its key.
  ADD key_seq bigint,
  -- Its key was flushed while it was leased, so it is deleted if it comes back.
  ADD flushed boolean NOT NULL DEFAULT false;
UPDATE messages SET due = ${BEHIND_KEY}, not_before = due, seq = seq - ${STARTED} WHERE key IS NOT NULL AND due > ${READY};
CREATE INDEX messages_delayed_by_time ON messages ((queue || E'\\t'), not_before) WHERE due = ${BEHIND_KEY} AND not_before IS NOT NULL;
CREATE INDEX messages_delayed_by_key ON messages ((key || E'\\t' || queue), not_before, seq) WHERE due = ${BEHIND_KEY} AND not_before IS NOT NULL;
CREATE INDEX dead_letters_by_key ON messages ((queue || E'\\t' || key)) WHERE key IS NOT NULL AND due = ${DEAD};
ALTER TABLE queues ADD key_concurrency bigint;

CREATE TABLE key_settings (
  queue text COLLATE "C",
  key text COLLATE "C",
  concurrency bigint NOT NULL,
  PRIMARY KEY (queue, key)
);

CREATE TABLE key_holds (
  queue text COLLATE "C",
  key text COLLATE "C",
  -- 'paused', 'limited', or 'flush:' and an id.
  reason text,
  until bigint NOT NULL,
  PRIMARY KEY (queue, key, reason)
) WITH (vacuum_truncate = false);
CREATE INDEX ON key_holds ((queue || E'\\t'), until);

-- The prefixes of the keys that go when this entry has expired.
ALTER TABLE store ADD owns text[];
-- A long key was its kind, a tab and a digest. It now starts with its first 500 characters, so that a range finds it.
UPDATE store SET key = array_to_string(ARRAY(
  SELECT (regexp_matches(long_key, CASE current_setting('server_encoding') WHEN 'UTF8' THEN '.' ELSE E'.[\\\\x80-\\\\xbf]*' END, 'g'))[1] LIMIT 500
), '') || E'\\t' || split_part(key, E'\\t', 2) WHERE long_key IS NOT NULL;

-- What expired entries owned, until a sweep has deleted it.
CREATE TABLE orphans (
  seq bigint PRIMARY KEY DEFAULT nextval('seq'),
  queue text COLLATE "C" NOT NULL,
  prefix text COLLATE "C" NOT NULL
) WITH (vacuum_truncate = false);

-- Commits from users' transactions, which must not lock entries. The next call that uses the queue's entries applies them.
CREATE TABLE pending_commits (
  queue text COLLATE "C",
  seq bigint DEFAULT nextval('seq'),
  content text NOT NULL,
  PRIMARY KEY (queue, seq)
) WITH (vacuum_truncate = false);

-- Roles that were granted the store get the same on the tables that now serve it.
DECLARE
  granted record;
BEGIN
  FOR granted IN SELECT a.* FROM pg_class, aclexplode(relacl) a WHERE oid = 'store'::regclass LOOP
    EXECUTE format('GRANT %s ON orphans, pending_commits, key_settings, key_holds TO %s', granted.privilege_type, coalesce(nullif(granted.grantee, 0)::regrole::text, 'PUBLIC'));
  END LOOP;
END;

DROP FUNCTION IF EXISTS
  put(text[], int[], text[]),
  clear(text, boolean),
  read_totals(text),
  end_delay(text, text, bigint),
  store_list(text, text, text, int),
  store_create(text, text, text, text),
  store_write(text, text, json, text, int[]),
  find(text, bigint[], bigint[]),
  advance_keys(text, bigint),
  take(text, text, text, int, bigint, boolean, boolean, boolean, bigint, bigint, bigint, text[], text[]),
  settle(text, bigint, text, text, bigint, boolean, json, text[], bigint),
  ack_in_transaction(text, text, text, text),
  send_batch(text, text, boolean),
  send_in_transaction(text, text, text),
  read_events(text, text[], text[], pg_snapshot, bigint, pg_snapshot, bigint, bigint);
`;

/**
 * What each version changes in the tables. Once released, one never changes: add another, even an empty one if only a function changed.
 * It must also drop each function that is gone, or whose arguments or result changed, since those cannot be replaced.
 */
export const TABLE_CHANGES = [version1, version2];
