import QuickLRU from 'quick-lru';
import type { DebounceOptions, QueueOptions } from '../api/options.js';
import { PayloadCodec } from '../message/codec.js';
import { addExtra, type Extra } from '../message/extra.js';
import { asNoticesError, checkOptions, duration, invalid, label, NEVER, NoticesError, orInfinity, type Conflict } from '../pipe/index.js';
import type { Headers, Outgoing } from '../pipe/index.js';
import type { Answer } from '../runtime/reporting-promise.js';
import { explain, refusalOf } from '../runtime/send-buffer.js';
import type { Encoded } from '../send/options.js';
import { pinAfterSend, sendAgain } from '../send/pinned.js';
import { Draft, type KnownEntries } from '../store/draft.js';
import { merged } from '../store/merged.js';
import { packContent } from '../store/values.js';
import type { LastCall } from './debounced.js';
import { partOf } from './delays.js';
import { savePayload } from './history.js';
import { openKey } from './one-at-a-time.js';
import { callKey, firstRecord, hasEnded, LATE_COPY_MS, recordKey, saveRecord, type MessageRecord } from './record.js';
import type { Records } from './records.js';
import type { TrackedSender } from './tracked-sender.js';

const DEBOUNCE_OPTIONS = { id: label, ms: duration, maxMs: orInfinity(duration) };
const NOT_SENT = new NoticesError('REFUSED', 'The call needs no message of its own.');

export function checkDebounce(options: QueueOptions): void {
  const { id, ms } = options.debounce!;
  checkOptions(options.debounce, DEBOUNCE_OPTIONS, 'debounce');
  label(id, 'debounce.id');
  duration(ms, 'debounce.ms');
  for (const name of ['delayMs', 'id', 'dedupeId'] as const)
    if (options[name] !== undefined) throw invalid(name, 'left out with debounce, which sets the time and the id', options[name]);
  if (options.ttlMs! <= ms) throw invalid('ttlMs', `more than debounce.ms (${ms}), or the message could never run`, options.ttlMs);
}

interface Call extends DebounceOptions {
  message: Outgoing;
  /** The user's own. */
  headers: Headers | undefined;
  keepMs: number | undefined;
  tags: Extra['tags'];
}

/** A call that holds a place among the instance's sends, so that it keeps its order with a flush, and closing waits for it. */
interface PlacedCall extends Call {
  /** Its schema's check, and the earlier calls about its queue. */
  checked: Promise<unknown> | undefined;
  earlier: Promise<unknown> | undefined;
  /** Lets its message leave, and resolves with the broker's answer. */
  send(): Promise<Answer>;
  /** Gives up its place. */
  withdraw(): void;
  succeed(id: string): void;
  fail(thrown: unknown): void;
}

/** What a call has drafted: the record of the message that will carry its payload, and whether that is new. */
interface Plan {
  draft: Draft;
  id: string;
  record: MessageRecord;
  isNew: boolean;
}

/** Sends debounced messages. A call joins the message that is open for its id, or else sends one. */
export class Debouncer {
  readonly #records: Records;
  readonly #sender: TrackedSender;
  /** By queue and debounce id. With the entries as last seen, a call takes one round trip. */
  readonly #known = new QuickLRU<string, KnownEntries>({ maxSize: 10_000 });
  /** The calls that wait for an earlier one with their id. Only the last of them need be written. */
  readonly #waiting = new Map<string, Set<PlacedCall>>();

  constructor(records: Records, sender: TrackedSender) {
    this.#records = records;
    this.#sender = sender;
  }

  send(encoded: Encoded, { id, ms, maxMs }: DebounceOptions, { keepMs, tags }: Extra): Promise<string> {
    const { store, runtime } = this.#records;
    const { message, transaction, checked, post } = encoded;
    if (store.exists === false) throw store.missing('debounce');
    if (transaction && !store.holdsQueues)
      throw new NoticesError('UNSUPPORTED', 'debounce works in a transaction only with no separate store');
    const { headers } = message;
    if (transaction) return this.#sendInTransaction({ id, ms, maxMs, message, headers, keepMs, tags }, encoded);
    this.#sender.spareFromFlushes(message.id);
    const answer = new Promise<string>((succeed, fail) => {
      let [release, refuse] = [ignore, ignore as (error: unknown) => void];
      const { flushing } = this.#sender;
      // On an immediate pipe a flush holds nothing back, though it cancels records only afterwards.
      const earlier =
        runtime.broker.local?.immediate && flushing.count > 0 ? flushing.idle(NEVER) : runtime.sequencer.queueLatch(message.queue!)?.opened;
      const posted = post(new Promise<void>((resolve, reject) => void ([release, refuse] = [resolve, reject])));
      const send = (): Promise<Answer> => (release(), posted);
      const call = {
        id,
        ms,
        maxMs,
        message,
        headers,
        keepMs,
        tags,
        checked,
        earlier,
        send,
        withdraw: () => refuse(NOT_SENT),
        succeed,
        fail,
      };
      const name = `${message.queue}\n${id}`;
      const waiting = this.#waiting.get(name)?.add(call);
      // As any send, it is refused when too many wait, or when it has waited too long.
      posted.catch((error: unknown) => waiting?.delete(call) && fail(error));
      if (!waiting) void this.#applyInTurn(name, call);
    });
    store.pending.track(answer);
    return answer;
  }

  async #applyInTurn(name: string, first: PlacedCall): Promise<void> {
    const waiting = new Set([first]);
    this.#waiting.set(name, waiting);
    while (waiting.size > 0) {
      let calls = [...waiting];
      waiting.clear();
      if (calls.some(({ checked }) => checked)) calls = await withoutInvalid(calls);
      const last = calls.at(-1);
      if (!last) continue;
      for (const call of calls.toReversed()) {
        last.keepMs ??= call.keepMs;
        last.tags ??= call.tags;
        if (call !== last) call.withdraw();
      }
      try {
        const id = await this.#apply(name, last);
        for (const call of calls) call.succeed(id);
      } catch (thrown) {
        const error = asNoticesError(thrown);
        for (const call of calls) call.fail(error.mayBeStored === undefined ? explain(error, error.code === 'UNAVAILABLE') : error);
      }
      last.withdraw();
    }
    this.#waiting.delete(name);
  }

  async #apply(name: string, call: PlacedCall): Promise<string> {
    const { store, runtime } = this.#records;
    const { message } = call;
    if (call.earlier) await call.earlier;
    if (!store.exists || !store.clock.known || !runtime.broker.traits)
      await Promise.all([store.require('debounce').then(() => store.synchronised()), runtime.broker.request(async () => {})]);
    const refusal = refusalOf(message, runtime.broker.traits!, runtime.broker.connection!);
    if (refusal) throw explain(refusal, false);
    const entries = this.#known.get(name) ?? new Map();
    for (let isPlaced = true; ;) {
      const plan = this.#plan(call, entries);
      const { draft, id, isNew } = plan;
      let conflict: Conflict | undefined;
      if (isNew && store.holdsQueues && isPlaced) {
        [message.commit, isPlaced] = [draft, false];
        conflict = conflictIn(await call.send());
      } else {
        // It has used up its place, and a later one could be behind a call that waits for this.
        if (isNew && store.holdsQueues) draft.send = [{ ...message, commit: undefined }];
        conflict = await store.commit(message.queue!, draft).catch(explainCommit);
      }
      draft.answered(conflict);
      if (conflict) continue;
      if (plan.record.unsent) await this.#sendUnsent(call, plan, entries);
      for (const key of entries.keys()) if (key !== recordKey(id) && key !== openKey(call.id)) entries.delete(key);
      this.#known.set(name, entries);
      return id;
    }
  }

  /** With a separate store the record comes first. Until the broker has confirmed the message, each call that joins it sends it too. */
  async #sendUnsent(call: PlacedCall, { id, isNew }: Plan, entries: KnownEntries): Promise<void> {
    const { store } = this.#records;
    call.message.id = id;
    call.message.delayMs = partOf(call.message.delayMs, 0);
    await call.send().catch((error: NoticesError) => Promise.reject(isNew ? error : explain(asNoticesError(error.cause), true)));
    const confirm = (draft: Draft): void => {
      const record = draft.get<MessageRecord>(recordKey(id));
      if (!record?.unsent || !record.debounce?.openedAt) return;
      saveRecord(draft, id, { ...record, unsent: undefined }, store.clock.now());
      if (draft.get(openKey(call.id)) === id) draft.set(openKey(call.id), { value: id });
    };
    // If this fails the message is stored all the same, and its worker puts the record right.
    await store.transact(call.message.queue!, confirm, entries).catch(ignore);
  }

  /** The entries stay locked until the transaction ends, so the message cannot start without this call. */
  async #sendInTransaction(call: Call, { post, transaction }: Encoded): Promise<string> {
    const { message } = call;
    const entries: KnownEntries = new Map();
    let plan = this.#plan(call, entries);
    message.commit = plan.draft;
    const sent = post();
    sent.catch(ignore);
    const { runtime } = this.#records;
    const pinned = await pinAfterSend(runtime, transaction!);
    for (let conflict = conflictIn(await sent); conflict;) {
      const transactions = runtime.broker.facet('transactions', 'transactions');
      plan.draft.answered(conflict);
      const { draft, isNew } = (plan = this.#plan(call, entries));
      if (isNew) {
        conflict = conflictIn(await sendAgain(runtime, { ...message, commit: draft }, pinned));
      } else {
        const { version, wake } = draft;
        conflict = await transactions.write(message.queue!, draft, pinned);
        if (wake && !conflict) await transactions.commit(message.queue!, { version, expect: [], writes: [], wake }, pinned);
      }
    }
    return plan.id;
  }

  #plan(call: Call, entries: KnownEntries): Plan {
    const { store } = this.#records;
    const { message, ms, maxMs = Infinity, keepMs, tags } = call;
    const [draft, now] = [new Draft(entries, store.newVersion()), store.clock.now()];
    const open = draft.get<string>(openKey(call.id));
    const found = open === undefined ? undefined : draft.get<MessageRecord>(recordKey(open));
    const isNew = !found?.debounce?.openedAt || hasEnded(found);
    const openedAt = isNew ? now : found.debounce!.openedAt!;
    const dueAt = Math.ceil(Math.min(store.clock.latest() + ms, openedAt + maxMs));
    const id = isNew ? message.id : open!;
    let record: MessageRecord;
    if (isNew) {
      const unsent = store.holdsQueues ? undefined : true;
      record = merged(firstRecord(message, { keepMs, tags }), { state: 'delayed' as const, dueAt, unsent });
      record.debounce = { id: call.id, openedAt };
      savePayload(draft, id, record, message);
    } else {
      record = merged(found, { state: 'delayed' as const, dueAt, debounce: { id: call.id, openedAt, call: draft.version } });
      if (keepMs !== undefined) Object.assign(record, { keepMs, tags: tags ?? record.tags, hidden: undefined });
      const content = packContent(PayloadCodec.encoded(message));
      const value: LastCall = { content, headers: call.headers, madeAt: message.createdAt, expiresAt: message.expiresAt };
      draft.set(callKey(id), { value });
      // A message that comes too early is delayed again by the worker that gets it.
      if (dueAt < found.dueAt!) this.#records.wake(draft, id);
    }
    if (isNew || record.unsent) {
      message.delayMs = Math.ceil(Math.min(ms, maxMs));
      addExtra(message, { keepMs, tags, debounce: call.id });
      draft.set(openKey(call.id), { value: id, ttlMs: record.unsent && LATE_COPY_MS });
    }
    // So that the next call knows it.
    draft.get(recordKey(id));
    saveRecord(draft, id, record, now);
    return { draft, id, record, isNew };
  }
}

const ignore = (): void => {};

/** Closing gives up on a commit that may already be on its way. */
function explainCommit(thrown: unknown): never {
  const error = asNoticesError(thrown);
  throw error.code === 'CLOSED' && error.mayBeStored === undefined ? explain(error, true) : error;
}

const conflictIn = (answer: Answer): Conflict | undefined => (typeof answer === 'object' ? answer : undefined);

/** Fails the calls whose payload their schema refuses, and gives the others. */
async function withoutInvalid(calls: PlacedCall[]): Promise<PlacedCall[]> {
  const results = await Promise.allSettled(calls.map(({ checked }) => Promise.resolve(checked)));
  return calls.filter((call, index) => {
    const result = results[index]!;
    if (result.status === 'fulfilled') return true;
    call.withdraw();
    call.fail(explain(asNoticesError(result.reason), false));
    return false;
  });
}
