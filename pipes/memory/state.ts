import { parse, stringify } from 'devalue';
import {
  boolean,
  checkOptions,
  invalid,
  isPriority,
  isRecord,
  NoticesError,
  pattern,
  positiveInteger,
  queueName,
} from '../../lib/pipe/index.js';
import { reasonOf, record, rule, text, wholeNumber } from '../../lib/pipe/index.js';
import type { Check, Envelope, Headers, FailureInfo, QueueSettings, StoredError } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { enabled } from './enabled.js';
import { entryOf, type Entry } from './entry.js';
import type { MemoryQueue } from './queue.js';

// Version 2 adds `store`, a message's lastError, and an error's name, cause and numeric code.
// Version 3 adds what a store entry owns, a message's `priority` and `started`, `keyConcurrency` and `keys`.
const VERSION = 3;

interface MessageState {
  id: string;
  createdAt: number;
  contentType: string;
  /** Text as it is, or bytes as devalue writes them. */
  body: string;
  binary: boolean;
  failures: number;
  crashes: number;
  redriven: boolean;
  dueAt: number;
  expiresAt?: number;
  headers?: Headers;
  key?: string;
  priority?: number;
  /** It has one of its key's places. */
  started?: boolean;
  channel?: string;
  lastError?: StoredError;
}

interface QueueState {
  /** Empty for none. */
  namespace: string;
  name: string;
  settings: QueueSettings;
  bindings: string[];
  /** In the order they will run. */
  messages: MessageState[];
  dead: { message: MessageState; obituary: FailureInfo }[];
  seen: { dedupeId: string; id: string; until: number }[];
  /** A pause with no `until` lasts until it is resumed. */
  keys?: { concurrencies: { key: string; concurrency: number }[]; pauses: { key: string; until?: number }[] };
}

interface StoreEntryState {
  namespace: string;
  queue: string;
  key: string;
  value: string;
  version: string;
  expiresAt?: number | undefined;
  owns?: readonly string[] | undefined;
}

export interface MemoryState {
  version: number;
  queues: QueueState[];
  store?: StoreEntryState[];
}

/** A payload that was passed by reference is checked only now. */
function withBody(broker: Broker, queue: string, { envelope, id }: Entry): Envelope {
  try {
    return broker.encoded(envelope);
  } catch (cause) {
    const message = `Message ${id} on ${JSON.stringify(queue)} cannot go into a snapshot: ${reasonOf(cause)}`;
    throw new NoticesError('INVALID_PAYLOAD', message, { cause, path: (cause as NoticesError).path });
  }
}

/** Moves a time from one clock to another. 0 stands for none. */
const shifted = (time: number, offsetMs: number): number => time && Math.max(time + offsetMs, 0);

function messageState(broker: Broker, queue: string, entry: Entry, offsetMs: number, isLive = false): Record<string, unknown> {
  const { id, failures, crashes, redriven, lastError, dueAt } = entry;
  const { createdAt, contentType, body, expiresAt, headers, key, priority, channel } = withBody(broker, queue, entry);
  const binary = typeof body !== 'string';
  const content = { contentType, body: binary ? stringify(body) : body, binary, headers };
  const progress = { failures, crashes, redriven, lastError, started: (isLive && entry.started) || undefined };
  return { id, ...progress, ...content, createdAt, dueAt: shifted(dueAt, offsetMs), expiresAt, key, priority, channel };
}

function inOrder(queue: MemoryQueue): Entry[] {
  const { backlog } = queue;
  const held = queue.held().toSorted((a, b) => a.takenAt - b.takenAt);
  // A key's delayed messages that have started come before the rest of it, and those that have not keep their order in it.
  const [behind, delayed] = [[...backlog.keys.values()].flatMap(({ line }) => line.all()), backlog.delayed.all()];
  const started = delayed.filter((entry) => entry.started || entry.envelope.key === undefined);
  return [...new Set([...held.map(({ entry }) => entry), ...backlog.next(), ...started, ...behind])].filter(({ flushed }) => !flushed);
}

function keysState({ backlog }: MemoryQueue, offsetMs: number): unknown {
  const pauses = backlog.holdEnds.all().filter(({ reason }) => reason === 'paused');
  if (pauses.length + backlog.concurrencies.size === 0) return undefined;
  return {
    concurrencies: Array.from(backlog.concurrencies, ([key, concurrency]) => ({ key, concurrency })),
    pauses: pauses.map(({ key, dueAt }) => ({ key, until: dueAt < Infinity ? shifted(dueAt, offsetMs) : undefined })),
  };
}

function storeState(broker: Broker, offsetMs: number): StoreEntryState[] {
  // Only a store leaves out what has expired.
  for (const namespace of broker.namespaces.values()) enabled.features?.storeOf(namespace);
  return [...broker.namespaces].flatMap(([namespace, { entries }]) =>
    entries.map(({ until, ...entry }) => {
      return { namespace, ...entry, expiresAt: until === Infinity ? undefined : Math.ceil(shifted(until, offsetMs)) };
    }),
  );
}

const fitsVersion1 = ({ name, cause, code }: StoredError): boolean => name === undefined && !cause && typeof code !== 'number';

export function snapshot(broker: Broker): MemoryState {
  const offsetMs = broker.time.offsetMs();
  const queues = [...broker.namespaces].flatMap(([namespace, { queues: all, bindings }]) =>
    [...all]
      .filter(([, queue]) => queue.listed)
      .map(([name, queue]) => ({
        namespace,
        name,
        settings: queue.settings,
        bindings: [...(bindings.get(name) ?? [])],
        messages: inOrder(queue).map((entry) => messageState(broker, name, entry, offsetMs, true)),
        keys: keysState(queue, offsetMs),
        dead: [...queue.dead.values()].map(({ entry, failure }) => ({
          message: messageState(broker, name, entry, offsetMs),
          obituary: failure,
        })),
        seen: Array.from(queue.seen.sweep(), ([dedupeId, { id, until }]) => ({ dedupeId, id, until: shifted(until, offsetMs) })),
      })),
  );
  // The older version where it is enough, so that an older release can read it.
  const plain = queues.every(
    ({ messages, dead }) =>
      messages.every(({ lastError }) => !lastError) && dead.every((each) => !each.message.lastError && fitsVersion1(each.obituary.error)),
  );
  const store = storeState(broker, offsetMs);
  const isLatest = queues.some(
    ({ messages, dead, keys, settings }) =>
      (keys ?? settings.keyConcurrency) ||
      [...messages, ...dead.map(({ message }) => message)].some((each) => each.priority ?? each.started),
  );
  const state = store.length > 0 ? { version: VERSION, queues, store } : { version: isLatest ? VERSION : plain ? 1 : 2, queues };
  // Shares nothing with the live queues, and has no undefined fields.
  return JSON.parse(JSON.stringify(state)) as MemoryState;
}

const shape =
  (required: Record<string, Check>, optional: Record<string, Check> = {}): Check =>
  (value, name) => {
    record(value, name);
    for (const field in required)
      if ((value as Record<string, unknown>)[field] === undefined) throw invalid(`${name}.${field}`, 'present', undefined);
    checkOptions(value, { ...required, ...optional }, name);
  };
const list =
  (check: Check): Check =>
  (value, name) => {
    if (!Array.isArray(value)) throw invalid(name, 'an array', value);
    for (const [index, item] of value.entries()) check(item, `${name}[${index}]`);
  };
const string = rule('a string', (value) => typeof value === 'string');
const headers = rule(
  'headers',
  (value) => isRecord(value) && Object.values(value).every((entry) => /^(string|number|boolean)$/.test(typeof entry)),
);
const code = rule('a string or a number', (value) => typeof value === 'string' || typeof value === 'number');
const error: Check = shape({ message: string }, { name: string, stack: string, code, cause: (value, name) => error(value, name) });
const counts = { createdAt: wholeNumber, failures: wholeNumber, crashes: wholeNumber, dueAt: wholeNumber };
const message = shape(
  { id: text, contentType: text, body: string, binary: boolean, redriven: boolean, ...counts },
  {
    expiresAt: wholeNumber,
    headers,
    key: text,
    priority: rule('a priority', isPriority),
    started: boolean,
    channel: text,
    lastError: error,
  },
);
const failureInfo = shape({ attempt: wholeNumber, diedAt: wholeNumber, error });
const queueState = shape(
  {
    namespace: string,
    name: queueName,
    settings: shape({}, { maxLength: positiveInteger, ttlMs: positiveInteger, keyConcurrency: positiveInteger }),
    bindings: list(pattern),
    messages: list(message),
    dead: list(shape({ message, obituary: failureInfo })),
    seen: list(shape({ dedupeId: text, id: text, until: wholeNumber })),
  },
  {
    keys: shape({
      concurrencies: list(shape({ key: text, concurrency: positiveInteger })),
      pauses: list(shape({ key: text }, { until: wholeNumber })),
    }),
  },
);
const storeEntry = shape(
  { namespace: string, queue: string, key: text, value: string, version: string },
  { expiresAt: wholeNumber, owns: list(text) },
);

function entryFrom(state: MessageState, offsetMs: number): Entry {
  const { id, createdAt, contentType, body: written, binary, expiresAt, headers: given, key, priority, channel, ...progress } = state;
  const body: unknown = binary ? parse(written) : written;
  if (binary && !(body instanceof Uint8Array)) throw invalid('A binary body', 'bytes', body);
  const envelope = { id, createdAt, contentType, body: body as string | Uint8Array, expiresAt, headers: given, key, priority, channel };
  // A snapshot does not say whether it was handed out before, so it may have been.
  return { ...entryOf(envelope, id, 0), ...progress, redelivered: true, dueAt: shifted(progress.dueAt, offsetMs) };
}

type ParsedQueue = Omit<QueueState, 'dead'> & { entries: Entry[]; dead: [Entry, FailureInfo][] };

function read(state: MemoryState, offsetMs: number): ParsedQueue[] {
  if (isRecord(state) && typeof state.version === 'number' && state.version > VERSION) {
    throw new NoticesError(
      'UNSUPPORTED',
      `The snapshot has version ${state.version}, and this release reads up to ${VERSION}. Upgrade notices.`,
    );
  }
  try {
    shape({ version: positiveInteger, queues: list(queueState) }, { store: list(storeEntry) })(state, 'state');
    const names = new Set(state.queues.map(({ namespace, name }) => `${namespace}\n${name}`));
    if (names.size < state.queues.length) throw new Error('it lists a queue twice');
    return structuredClone(state.queues).map((queue) => ({
      ...queue,
      entries: queue.messages.map((each) => entryFrom(each, offsetMs)),
      dead: queue.dead.map((letter) => [entryFrom(letter.message, offsetMs), letter.obituary]),
    }));
  } catch (cause) {
    throw new NoticesError('INVALID_ARGUMENT', `The snapshot is damaged: ${reasonOf(cause)}. Pass what getState() returned.`, { cause });
  }
}

export function restore(broker: Broker, state: MemoryState): void {
  const offsetMs = -broker.time.offsetMs();
  const queues = read(state, offsetMs);
  for (const { namespace } of state.store ?? []) broker.namespace(namespace);
  for (const [its, namespace] of broker.namespaces) {
    for (const name of namespace.queues.keys()) namespace.deleteQueue(name);
    namespace.entries = (state.store ?? [])
      .filter((entry) => entry.namespace === its)
      .map(({ queue, key, value, version, owns, expiresAt = Infinity }) => ({
        queue,
        key,
        value,
        version,
        owns,
        until: shifted(expiresAt, offsetMs),
      }));
  }
  for (const { namespace, name, settings, bindings, entries, dead, seen, keys } of queues) {
    const queue = broker.namespace(namespace).queue(name);
    queue.configure(settings);
    for (const { key, concurrency } of keys?.concurrencies ?? []) queue.backlog.concurrencies.set(key, concurrency);
    for (const { key, until = Infinity } of keys?.pauses ?? []) queue.backlog.hold(key, 'paused', until + offsetMs - broker.time.now());
    for (const binding of bindings) broker.namespace(namespace).bind(binding, name);
    // Dead letters first: each frees its key, and none is taken yet.
    for (const [entry, failure] of dead) queue.deadLetter(entry, failure);
    for (const entry of entries) queue.add(entry);
    for (const { dedupeId, id, until } of seen) queue.seen.set(dedupeId, { id, until: shifted(until, offsetMs) });
  }
  for (const host of broker.hosts) host.local.replaced();
}
