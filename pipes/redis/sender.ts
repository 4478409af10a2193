import { asNoticesError, newId, NoticesError, queueFull, unrouted, type Outcome, type Outgoing } from '../../lib/pipe/index.js';
import type { Catalog } from './catalog.js';
import type { Argument, Commands } from './commands.js';
import type { Names, Slot } from './names.js';
import type { Router } from './router.js';
import { PUBLISH, SEND } from './scripts/sending.js';
import { writeEntry, writeLine } from './wire.js';

/** Where a broadcast's copies go, and their id. */
interface Route {
  queues: readonly string[];
  id: string;
}

/** One queue's part of a batch. */
interface Part {
  indexes: number[];
  args: Argument[];
  special: boolean;
}

interface Reply {
  new?: true;
  full?: Record<string, true>;
  repeats?: Record<string, string>;
}

const stored = (error: NoticesError): NoticesError =>
  new NoticesError(error.code, error.message, { cause: error.cause, mayBeStored: true });

/**
 * Sends a batch as one script for each queue and one for all broadcasts. Batches overlap, but each names the one
 * before it and is refused if that is missing, so Redis need only remember the last serial to know a repeat.
 */
export class Sender {
  readonly #name = newId().slice(-12);
  readonly #commands: Commands;
  readonly #catalog: Catalog;
  readonly #router: Router;
  readonly #names: Names;
  readonly #replicas: number | undefined;
  readonly #wake: (slot: Slot) => void;
  /** For each queue, the serials that have no final answer yet, in order. */
  readonly #open = new Map<string, number[]>();
  #latest = 0;
  /** A repeat must go where the first try went, or Redis would take a new copy for one that it has. */
  #pinned: { serial: number; routes: Map<Outgoing, Route> } | undefined;

  constructor(
    { commands, catalog, router, names }: { commands: Commands; catalog: Catalog; router: Router; names: Names },
    replicas: number | undefined,
    wake: (slot: Slot) => void,
  ) {
    this.#router = router;
    this.#wake = wake;
    this.#commands = commands;
    this.#catalog = catalog;
    this.#names = names;
    this.#replicas = replicas;
  }

  send(batch: readonly Outgoing[], serial: number): Promise<Outcome[]> {
    // Lib repeats a batch only when all before it are over.
    if (serial <= this.#latest) for (const queue of this.#open.keys()) this.#close(queue, (open) => open < serial);
    else this.#latest = serial;
    return batch.every((item) => item.queue !== undefined) ? this.#store(batch, serial, undefined) : this.#broadcast(batch, serial);
  }

  async #broadcast(batch: readonly Outgoing[], serial: number): Promise<Outcome[]> {
    const router = this.#router;
    if (this.#pinned?.serial !== serial) {
      // Most broadcasts have no copies, and one script both confirms that and publishes.
      const plain = batch.every((item) => item.queue === undefined && !item.mandatory && router.routes.match(item.channel!).length === 0);
      if (plain && router.trusted && (await this.#publish(batch, serial, router.version))) return [];
      await router.refresh(this.#name);
      const broadcasts = batch.filter((item) => item.queue === undefined);
      this.#pinned = {
        serial,
        routes: new Map(broadcasts.map((item) => [item, { queues: router.routes.match(item.channel!), id: newId() }])),
      };
    }
    const { routes } = this.#pinned;
    const outcomes = await this.#store(batch, serial, routes);
    // Subscribers may go looking for what was stored, so broadcasts come last, and all at once.
    let failure = outcomes
      .map((outcome) => ('error' in outcome ? outcome.error : undefined))
      .find((error) => error?.code === 'UNAVAILABLE');
    const routed = batch.filter((item) => !item.mandatory || routes.get(item)!.queues.length > 0);
    try {
      if (!failure) await this.#publish(routed, serial, '*');
    } catch (thrown) {
      failure = asNoticesError(thrown);
    }

    const byIndex = new Map(outcomes.map((outcome) => [outcome.index, outcome]));
    batch.forEach((item, index) => {
      const copies = routes.get(item)?.queues.length;
      const refusal = byIndex.get(index);
      if (copies === undefined) return;
      if (failure) byIndex.set(index, { index, error: copies > 0 ? stored(failure) : failure });
      else if (refusal && 'error' in refusal && copies > 1) byIndex.set(index, { index, error: stored(refusal.error) });
      else if (item.mandatory && copies === 0) byIndex.set(index, { index, error: unrouted(item.channel!) });
    });
    if (failure?.code !== 'UNAVAILABLE') this.#pinned = undefined;
    return [...byIndex.values()];
  }

  /** Returns false, having done nothing, if the bindings are not at `version`. */
  async #publish(batch: readonly Outgoing[], serial: number, version: string): Promise<boolean> {
    const args = [this.#name, String(serial), this.#commands.rememberMs, version, this.#names.changes];
    let channel: string | undefined;
    for (const item of batch) {
      if (item.queue !== undefined) continue;
      // Only neighbours share a frame, so that a pattern's subscriber hears several channels in order.
      if (item.channel === channel) args[args.length - 1] += `\n${writeLine(item)}`;
      else args.push(this.#names.channel((channel = item.channel!)), writeLine(item));
    }
    return (await this.#commands.run(PUBLISH, this.#names.shared, args)) !== 'stale';
  }

  #store(batch: readonly Outgoing[], serial: number, routes: Map<Outgoing, Route> | undefined): Promise<Outcome[]> {
    const parts = new Map<string, Part>();
    const add = (queue: string, index: number, entry: Argument, special: boolean): void => {
      let part = parts.get(queue);
      if (!part)
        parts.set(
          queue,
          (part = { indexes: [], args: [this.#name, String(serial), this.#commands.rememberMs, '', this.#follow(queue, serial)], special }),
        );
      part.indexes.push(index);
      part.args.push(entry);
      part.special ||= special;
    };
    batch.forEach((item, index) => {
      if (item.queue !== undefined)
        return add(item.queue, index, writeEntry(item, item.id), item.delayMs > 0 || item.key !== undefined || !!item.dedupe);
      const { queues, id } = routes!.get(item)!;
      const entry = queues.length > 0 ? writeEntry(item, id) : '';
      for (const queue of queues) add(queue, index, entry, false);
    });
    const all = Array.from(parts, ([queue, part]) => this.#storePart(queue, part, serial, batch, routes));
    return all.length === 1 ? all[0]! : Promise.all(all).then((outcomes) => outcomes.flat());
  }

  /** Notes that `serial` is under way, and returns the one that it must follow, or 0. */
  #follow(queue: string, serial: number): string {
    const open = this.#open.get(queue) ?? [];
    const before = open.findLast((other) => other < serial) ?? 0;
    if (!open.includes(serial))
      this.#open.set(
        queue,
        [...open, serial].toSorted((a, b) => a - b),
      );
    return String(before);
  }

  #close(queue: string, over: (serial: number) => boolean): void {
    const left = this.#open.get(queue)?.filter((serial) => !over(serial));
    if (left?.length) this.#open.set(queue, left);
    else this.#open.delete(queue);
  }

  async #storePart(
    queue: string,
    { indexes, args, special }: Part,
    serial: number,
    batch: readonly Outgoing[],
    routes: Map<Outgoing, Route> | undefined,
  ): Promise<Outcome[]> {
    const slot = this.#catalog.slot(queue);
    if (special) {
      const terms = indexes
        .map((index) => batch[index]!)
        .map(({ delayMs, key, dedupe }) => [delayMs, key ?? '', dedupe?.id ?? '', dedupe?.ms ?? 0]);
      args[3] = JSON.stringify(terms);
    } else {
      // Our own idle consumers need not wait for Redis to call: their take follows this send on the wire.
      this.#wake(slot);
    }
    let text: string;
    try {
      text = await (this.#replicas
        ? this.#commands.replicated<string>(this.#replicas, SEND, slot, args)
        : this.#commands.run<string>(SEND, slot, args));
      if (text === 'early') throw new NoticesError('UNAVAILABLE', 'An earlier send to this queue has not been stored.');
    } catch (thrown) {
      const error = asNoticesError(thrown);
      if (error.code !== 'UNAVAILABLE') this.#close(queue, (open) => open === serial);
      return indexes.map((index) => ({ index, error }));
    }
    this.#close(queue, (open) => open <= serial);
    if (text === '' && slot.listed) return [];
    const reply = (text === '' ? {} : JSON.parse(text)) as Reply;
    await this.#catalog.list(queue, reply.new);
    const full = reply.full && queueFull(queue);
    return indexes.flatMap((index): Outcome | [] => {
      const id = routes?.get(batch[index]!)?.id ?? batch[index]!.id;
      const duplicateOf = reply.repeats?.[id];
      if (duplicateOf) return { index, duplicateOf };
      return reply.full?.[id] ? { index, error: full! } : [];
    });
  }
}
