import { parse, stringify } from 'devalue';
import {
  boolean,
  checkOptions,
  invalid,
  isRecord,
  NoticesError,
  positiveInteger,
  reasonOf,
  record,
  rule,
  text,
  wholeNumber,
} from '../../lib/pipe/index.js';
import type { Check, Envelope, Headers, FailureInfo, QueueSettings, StoredError } from '../../lib/pipe/index.js';
import { pattern, queueName } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { clockOffsetMs } from './clock.js';
import { entryOf, type Entry, type MemoryQueue } from './queue.js';

// Version 2 adds a message's lastError, and an error's name, cause and numeric code.
const VERSION = 2;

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
}

export interface MemoryState {
  version: number;
  queues: QueueState[];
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

function messageState(broker: Broker, queue: string, entry: Entry, offsetMs: number): Record<string, unknown> {
  const { id, failures, crashes, redriven, dueAt, lastError } = entry;
  const { createdAt, contentType, body, expiresAt, headers, key, channel } = withBody(broker, queue, entry);
  const binary = typeof body !== 'string';
  return {
    id,
    createdAt,
    contentType,
    body: binary ? stringify(body) : body,
    binary,
    failures,
    crashes,
    redriven,
    dueAt: shifted(dueAt, offsetMs),
    lastError,
    expiresAt,
    headers,
    key,
    channel,
  };
}

function inOrder(queue: MemoryQueue): Entry[] {
  const held = [...queue.consumers].flatMap((consumer) => [...consumer.held]).toSorted((a, b) => a.takenAt - b.takenAt);
  const lined = [...queue.lines.values()].flatMap((line) => line?.slice() ?? []);
  return [...held.map(({ entry }) => entry), ...queue.waiting.slice(), ...queue.delayed.sorted(), ...lined];
}

const fitsVersion1 = ({ name, cause, code }: StoredError): boolean => name === undefined && !cause && typeof code !== 'number';

export function snapshot(broker: Broker): MemoryState {
  const offsetMs = clockOffsetMs();
  const queues = [...broker.spaces].flatMap(([namespace, space]) =>
    [...space.queues]
      .filter(([, queue]) => queue.listed)
      .map(([name, queue]) => ({
        namespace,
        name,
        settings: queue.settings,
        bindings: [...(space.bindings.get(name) ?? [])],
        messages: inOrder(queue).map((entry) => messageState(broker, name, entry, offsetMs)),
        dead: [...queue.dead.values()].map(({ entry, obituary }) => ({ message: messageState(broker, name, entry, offsetMs), obituary })),
        seen: [...queue.seen]
          .filter(([dedupeId]) => queue.duplicate(dedupeId))
          .map(([dedupeId, { id, until }]) => ({ dedupeId, id, until: shifted(until, offsetMs) })),
      })),
  );
  // The older version where it is enough, so that an older release can read it.
  const plain = queues.every(
    ({ messages, dead }) =>
      messages.every(({ lastError }) => !lastError) && dead.every((each) => !each.message.lastError && fitsVersion1(each.obituary.error)),
  );
  // Shares nothing with the live queues, and has no undefined fields.
  return JSON.parse(JSON.stringify({ version: plain ? 1 : VERSION, queues })) as MemoryState;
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
  { expiresAt: wholeNumber, headers, key: text, channel: text, lastError: error },
);
const obituary = shape({ attempt: wholeNumber, diedAt: wholeNumber, error });
const queueState = shape({
  namespace: string,
  name: queueName,
  settings: shape({}, { maxLength: positiveInteger, ttlMs: positiveInteger }),
  bindings: list(pattern),
  messages: list(message),
  dead: list(shape({ message, obituary })),
  seen: list(shape({ dedupeId: text, id: text, until: wholeNumber })),
});

function entryFrom({
  id,
  createdAt,
  contentType,
  body: written,
  binary,
  expiresAt,
  headers: given,
  key,
  channel,
  ...progress
}: MessageState): Entry {
  const body: unknown = binary ? parse(written) : written;
  if (binary && !(body instanceof Uint8Array)) throw invalid('A binary body', 'bytes', body);
  const envelope = { id, createdAt, contentType, body: body as string | Uint8Array, expiresAt, headers: given, key, channel };
  return { ...entryOf(envelope, id, 0), ...progress };
}

function read(state: MemoryState): (Omit<QueueState, 'messages' | 'dead'> & { entries: Entry[]; dead: [Entry, FailureInfo][] })[] {
  if (isRecord(state) && typeof state.version === 'number' && state.version > VERSION) {
    throw new NoticesError(
      'UNSUPPORTED',
      `The snapshot has version ${state.version}, and this release reads up to ${VERSION}. Upgrade notices.`,
    );
  }
  try {
    shape({ version: positiveInteger, queues: list(queueState) })(state, 'state');
    const names = new Set(state.queues.map(({ namespace, name }) => `${namespace}\n${name}`));
    if (names.size < state.queues.length) throw new Error('it lists a queue twice');
    return structuredClone(state.queues).map((queue) => ({
      ...queue,
      entries: queue.messages.map(entryFrom),
      dead: queue.dead.map((letter) => [entryFrom(letter.message), letter.obituary]),
    }));
  } catch (cause) {
    throw new NoticesError('INVALID_ARGUMENT', `The snapshot is damaged: ${reasonOf(cause)}. Pass what getState() returned.`, { cause });
  }
}

export function restore(broker: Broker, state: MemoryState): void {
  const queues = read(state);
  const offsetMs = -clockOffsetMs();
  const onOurClock = (entry: Entry): Entry => Object.assign(entry, { dueAt: shifted(entry.dueAt, offsetMs) });
  for (const space of broker.spaces.values()) {
    for (const name of space.queues.keys()) space.deleteQueue(name);
  }
  for (const { namespace, name, settings, bindings, entries, dead, seen } of queues) {
    const space = broker.space(namespace);
    const queue = Object.assign(space.queue(name), { settings, listed: true });
    for (const binding of bindings) space.bind(binding, name);
    // Dead letters first: burying frees a key, and none is taken yet.
    for (const [entry, notice] of dead) queue.bury(onOurClock(entry), notice);
    for (const entry of entries) queue.add(onOurClock(entry));
    for (const { dedupeId, id, until } of seen) queue.remember(dedupeId, id, shifted(until, offsetMs));
  }
  for (const host of broker.hosts) host.local.replaced();
}
