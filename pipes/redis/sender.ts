import { failAll, FanOut, hasBroadcast, newId, queueFull, runFanOut } from '../../lib/pipe/index.js';
import type { BrokerRequest, Outcome, Outgoing } from '../../lib/pipe/index.js';
import type { Argument } from './commands.js';
import { runWithCommits } from './commits.js';
import { NumberedCalls } from './numbered-calls.js';
import type { Parts } from './parts.js';
import type { Router } from './router.js';
import { LARGE_BYTES } from './scripts/fragments.js';
import { PUBLISH, SEND } from './scripts/sending.js';
import { writeEntry, writeLine } from './wire.js';

/** The destination of all broadcasts, which share one slot. No queue has this name. */
const CHANNELS = '';
const ANY_VERSION = '*';
/** Matches no bindings, so a publish with it only learns whether its earlier try ran. */
const NO_VERSION = '?';

interface SendReply {
  new?: true;
  full?: Record<string, true>;
  repeats?: Record<string, string>;
}

const isPlain = ({ delayMs, key, priority, dedupe, body }: Outgoing): boolean =>
  delayMs === 0 && key === undefined && !priority && !dedupe && body.length <= LARGE_BYTES;

const termsOf = ({ delayMs, key = '', priority = 0, dedupe, keptId }: Outgoing): unknown[] =>
  dedupe ? [delayMs, key, priority, dedupe.id, dedupe.ms, keptId ?? false] : [delayMs, key, priority];

/** The copies of a broadcast share an id and differ only in their queue, which an entry does not name. */
function writeEachIdOnce(): typeof writeEntry {
  const written = new Map<string, string | Buffer>();
  return (message) => {
    const entry = written.get(message.id) ?? writeEntry(message);
    written.set(message.id, entry);
    return entry;
  };
}

/** Sends a batch as one script for each queue, and one for its broadcasts. */
export class Sender {
  readonly #name = newId().slice(-12);
  readonly #parts: Parts;
  readonly #router: Router;
  readonly #calls = new NumberedCalls();
  /** Requests whose copies have been routed. A repeat need not read the bindings again. */
  readonly #routed = new WeakSet<BrokerRequest>();
  /** Each request's publish that got no answer. It is repeated as it was, since Redis skips a repeat whole. */
  readonly #unconfirmed = new WeakMap<BrokerRequest, Set<Outgoing>>();

  constructor(parts: Parts, router: Router) {
    this.#parts = parts;
    this.#router = router;
  }

  send(batch: readonly Outgoing[], request: BrokerRequest): Promise<Outcome[]> {
    return hasBroadcast(batch) ? this.#broadcast(batch, request) : this.#store(batch[0]!.queue!, batch, request);
  }

  async #broadcast(batch: readonly Outgoing[], request: BrokerRequest): Promise<Outcome[]> {
    if (!this.#routed.has(request)) {
      const version = this.#versionWithoutCopies(batch) ?? (this.#unconfirmed.has(request) ? NO_VERSION : undefined);
      if (version !== undefined && (await this.#publish(batch, request, version))) return [];
      await this.#router.refresh(this.#name);
      this.#routed.add(request);
    }
    // Only a copy's id is sure to be new: a tick's or a child's is derived.
    const write = batch.every((item) => item.queue === undefined) ? writeEachIdOnce() : writeEntry;
    return runFanOut(
      new FanOut(batch, (channel) => this.#router.routes.match(channel)),
      (queue, messages) => this.#store(queue, messages, request, write),
      (broadcasts) => this.#publishRouted(broadcasts, request),
    );
  }

  /** Most batches of broadcasts need no copies. One script then both publishes them and checks this version of the bindings. */
  #versionWithoutCopies(batch: readonly Outgoing[]): string | undefined {
    const { routes, trusted, version } = this.#router;
    if (batch.some((item) => item.queue !== undefined || item.mandatory)) return undefined;
    if (batch.every((item) => item.transient)) return ANY_VERSION;
    return trusted && batch.every((item) => item.transient || routes.match(item.channel!).length === 0) ? version : undefined;
  }

  async #publishRouted(broadcasts: Outgoing[], request: BrokerRequest): Promise<Outcome[]> {
    const unconfirmed = this.#unconfirmed.get(request);
    const fresh = broadcasts.filter((item) => !unconfirmed?.has(item));
    const repeated = broadcasts.filter((item) => unconfirmed?.has(item));
    if (unconfirmed) await this.#publish(repeated, request, ANY_VERSION);
    try {
      if (fresh.length > 0) await this.#publish(fresh, request, ANY_VERSION);
      return [];
    } catch (thrown) {
      return failAll(broadcasts, thrown).filter(({ index }) => !unconfirmed?.has(broadcasts[index]!));
    }
  }

  /** Returns false, having done nothing, if the bindings are not at `version`. */
  async #publish(broadcasts: readonly Outgoing[], request: BrokerRequest, version: string): Promise<boolean> {
    const { commands, names } = this.#parts;
    const frames: string[] = [];
    let channel: string | undefined;
    for (const item of broadcasts) {
      // Only neighbours share a frame, so that a pattern's subscriber hears several channels in order.
      if (item.channel === channel) frames[frames.length - 1] += `\n${writeLine(item)}`;
      else frames.push(names.channel((channel = item.channel!)), writeLine(item));
    }
    const call = this.#calls.start(CHANNELS, request);
    try {
      const args = [this.#name, call.number, commands.rememberMs, version, call.after, names.changes, ...frames];
      const reply = await commands.run<string>(PUBLISH, names.shared, args);
      this.#calls.answered(call, reply);
      this.#unconfirmed.delete(request);
      return reply !== 'stale';
    } catch (thrown) {
      this.#calls.failed(call, thrown);
      this.#unconfirmed.set(request, new Set(broadcasts));
      throw thrown;
    }
  }

  async #store(queue: string, messages: readonly Outgoing[], request: BrokerRequest, write = writeEntry): Promise<Outcome[]> {
    const { commands, registry, sweeper } = this.#parts;
    const slot = registry.slot(queue);
    const terms = messages.every(isPlain) ? '' : JSON.stringify(messages.map(termsOf));
    const commits = messages.some(({ commit }) => commit) ? messages.map(({ commit }) => commit) : undefined;
    const call = this.#calls.start(queue, request);
    let text: string;
    let conflicts: Outcome[] = [];
    try {
      const args: Argument[] = [this.#name, `${call.number}`, commands.rememberMs, terms, `${call.after}`, ''];
      for (const message of messages) args.push(write(message));
      const answer = commits
        ? await runWithCommits(this.#parts, { script: SEND, queue, args, commits, request, replicated: true })
        : await commands.replicated<string>(SEND, slot, args);
      if (typeof answer === 'string') text = answer;
      else ({ text, outcomes: conflicts } = answer);
      this.#calls.answered(call, text);
    } catch (thrown) {
      this.#calls.failed(call, thrown);
      throw thrown;
    }
    if (terms !== '') for (const { dedupe } of messages) if (dedupe) sweeper.dueIn(queue, dedupe.ms);
    if (text === '' && slot.listed) return conflicts;
    const reply = JSON.parse(text || '{}') as SendReply;
    await registry.list(queue, reply.new);
    const full = reply.full && queueFull(queue);
    const conflictAt = new Map(conflicts.map((conflict) => [conflict.index, conflict]));
    return messages.flatMap(({ id }, index): Outcome | [] => {
      if (conflictAt.has(index)) return conflictAt.get(index)!;
      const duplicateOf = reply.repeats?.[id];
      if (duplicateOf) return { index, duplicateOf };
      return reply.full?.[id] ? { index, error: full! } : [];
    });
  }
}
