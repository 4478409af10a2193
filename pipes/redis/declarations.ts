import { newId, type Declaration, type DeclarationState, type QueueSettings } from '../../lib/pipe/index.js';
import type { Parts } from './parts.js';
import { BIND, CONFIGURE, REMOVE, RESTORE, RESTORE_SETTINGS, STAMP, UNCONFIGURE, VERSION } from './scripts/declaring.js';
import type { Script } from './scripts/script.js';

/** How long publishers wait after a loss. Instances that bound queues reconnect at least once a second. */
export const RESTORING_MS = 2000;
const BINDINGS_PER_CALL = 500;
// Settings are spread over a Cluster, so each check reads some in turn. Finding one lost brings on all the rest.
const SETTINGS_PER_CHECK = 16;
const REMEMBERED_REMOVALS = 256;
const NO_SETTINGS = '0 0';

/** A binding, or a queue's settings as Redis holds them. Subjects and stamps are explained in scripts/declaring.ts. */
interface Declared {
  subject: string;
  queue: string;
  stamp: number;
  settings?: string;
}

const subjectOf = (declaration: Declaration): string => `${'pattern' in declaration ? declaration.pattern : ''}\n${declaration.queue}`;

/**
 * Changes bindings and settings, and restores those of this connection that Redis has lost. One script both checks and
 * restores, so a removal by another instance cannot come in between.
 */
export class Declarations {
  readonly #parts: Parts;
  readonly #restoreAll: () => void;
  readonly #made = new Map<string, Declared>();
  /** The latest removals that we made or heard of. Redis can lose those too. */
  readonly #removals = new Map<string, number>();
  /** The version of the bindings at which all of the above was known to be in Redis. */
  #checkedVersion: string | undefined;
  /** Redis's last stamp at that check. */
  #checkedStamp = 0;
  /** Counts changes, so that a check can tell whether one came while it ran. */
  #changes = 0;
  #nextSettings = 0;
  #doubtsSettings = false;
  #listening: Promise<void> | undefined;

  constructor(parts: Parts, restoreAll: () => void) {
    this.#parts = parts;
    this.#restoreAll = restoreAll;
  }

  async bind(pattern: string, queue: string): Promise<void> {
    const subject = `${pattern}\n${queue}`;
    await this.#keep({ subject, queue, stamp: await this.#change(BIND, subject) });
  }

  async unbind(pattern: string, queue: string): Promise<void> {
    await this.#remove(`${pattern}\n${queue}`);
  }

  async configure(queue: string, { maxLength = 0, ttlMs = 0, keyConcurrency }: QueueSettings): Promise<void> {
    const [subject, settings] = [`\n${queue}`, `${maxLength} ${ttlMs}${keyConcurrency ? ` ${keyConcurrency}` : ''}`];
    this.#made.delete(subject);
    const proposed = await (settings === NO_SETTINGS ? this.#remove(subject) : this.#change(STAMP, subject));
    const stamp = Number(await this.#parts.registry.run(CONFIGURE, queue, [settings, proposed, this.#parts.names.changes, subject]));
    await (settings === NO_SETTINGS ? this.#parts.registry.list(queue, true) : this.#keep({ subject, queue, stamp, settings }));
  }

  /** Removes a queue's bindings and settings. */
  async removeQueue(queue: string): Promise<void> {
    await this.#unconfigure(queue, await this.#remove(queue));
  }

  async verify(declarations: readonly Declaration[]): Promise<DeclarationState[]> {
    // Bindings first: that also finds the queues that were deleted.
    await this.restoreBindings();
    await this.#restoreSettings();
    return declarations.map((declaration) => (this.#made.has(subjectOf(declaration)) ? 'kept' : 'removed'));
  }

  /** For when Redis may have lost data, or we may have missed word of a change. */
  recheck(): void {
    this.#changed();
    this.#doubtsSettings = true;
    // Lib restores only for an instance that has declarations, and we may have only removals.
    if (this.#made.size === 0) this.restoreBindings().catch(() => {});
    else this.#restoreAll();
  }

  /** Whether the bindings at `version` may lack one of ours. */
  doubts(version: string): boolean {
    return this.#made.size > 0 && version !== this.#checkedVersion;
  }

  async restoreBindings(): Promise<void> {
    if (!this.#listening && this.#removals.size === 0) return;
    const { commands, names } = this.#parts;
    const version = await commands.run<string>(VERSION, names.shared, []);
    if (version === this.#checkedVersion) return;
    const changes = this.#changes;
    const all = [...this.#made.values()];
    let removals = new Map(this.#removals);
    let checkedStamp: number | undefined;
    do {
      const some = all.splice(0, BINDINGS_PER_CALL).filter((made) => this.#made.get(made.subject) === made);
      const lists = [[...removals], some.map(({ subject, stamp }) => [subject, stamp])].map((list) => JSON.stringify(list));
      const args = [newId(), names.changes, this.#checkedStamp, RESTORING_MS, ...lists];
      const [last, repeated, stamps] = await commands.run<[number, string[], number[]]>(RESTORE, names.shared, args);
      some.forEach((made, index) => this.#update(made, Number(stamps[index])));
      for (const subject of repeated) {
        if (subject.indexOf('\n') <= 0) await this.#unconfigure(subject.replace('\n', ''), removals.get(subject)!);
      }
      checkedStamp ??= Number(last);
      removals = new Map();
    } while (all.length > 0);
    this.#checkedStamp = checkedStamp;
    if (version !== '' && changes === this.#changes) this.#checkedVersion = version;
  }

  async #restoreSettings(): Promise<void> {
    const all = [...this.#made.values()].filter((made) => made.settings !== undefined);
    if (this.#nextSettings >= all.length) this.#nextSettings = 0;
    const some = all.splice(this.#nextSettings, SETTINGS_PER_CHECK);
    this.#nextSettings += SETTINGS_PER_CHECK;
    const restore = async (made: Declared): Promise<void> => {
      const [stamp, lost] = await this.#parts.registry.run<[unknown, unknown]>(RESTORE_SETTINGS, made.queue, [made.settings!, made.stamp]);
      this.#update(made, Number(stamp));
      if (Number(lost) === 0) return;
      this.#doubtsSettings = true;
      await this.#parts.registry.list(made.queue, true);
    };
    await Promise.all(some.map(restore));
    if (!this.#doubtsSettings) return;
    await Promise.all(all.filter((made) => this.#made.get(made.subject) === made).map(restore));
    this.#doubtsSettings = false;
  }

  async #keep(made: Declared): Promise<void> {
    // Word of a later removal can overtake our reply, as it comes by the other connection.
    const removedAt = Math.max(this.#removals.get(made.subject) ?? 0, this.#removals.get(made.queue) ?? 0);
    if (removedAt > made.stamp) return;
    this.#made.set(made.subject, made);
    this.#changed();
    // Only now, since publishers take a listener with no bindings in Redis for a sign of loss.
    this.#listening ??= this.#parts.subscriber.listen(this.#parts.names.changes, (message) => this.#hear(message)).ready;
    await Promise.all([this.#listening, this.#parts.registry.list(made.queue, true)]);
  }

  async #remove(subject: string): Promise<number> {
    this.#forget(subject, Infinity);
    const stamp = await this.#change(REMOVE, subject);
    this.#noteRemoval(subject, stamp);
    return stamp;
  }

  /** A message is a stamp, a subject and any new settings, with tabs between. An empty one asks for a check. */
  #hear(message: string): void {
    const [written, subject, settings] = message.split('\t');
    const stamp = Number(written);
    if (subject === undefined || !Number.isSafeInteger(stamp)) return this.recheck();
    if (settings === undefined) return this.#noteRemoval(subject, stamp);
    const made = this.#made.get(subject);
    if (made && stamp > made.stamp) this.#update(made, settings === made.settings ? stamp : 0);
  }

  #noteRemoval(subject: string, stamp: number): void {
    this.#forget(subject, stamp);
    if (stamp <= (this.#removals.get(subject) ?? 0)) return;
    this.#removals.delete(subject);
    this.#removals.set(subject, stamp);
    if (this.#removals.size > REMEMBERED_REMOVALS) this.#removals.delete(this.#removals.keys().next().value!);
    this.#changed();
  }

  #forget(subject: string, before: number): void {
    const affected = subject.includes('\n') ? [this.#made.get(subject)] : [...this.#made.values()].filter(({ queue }) => queue === subject);
    for (const made of affected) if (made && made.stamp < before) this.#made.delete(made.subject);
  }

  /** A stamp of 0 says that it was removed on purpose. */
  #update(made: Declared, stamp: number): void {
    if (stamp > 0) made.stamp = Math.max(made.stamp, stamp);
    else if (this.#made.get(made.subject) === made) this.#made.delete(made.subject);
  }

  #changed(): void {
    this.#changes++;
    this.#checkedVersion = undefined;
  }

  /** It waits for any replicas: a binding that a failover loses would drop every later copy, each confirmed. */
  async #change(script: Script, subject: string): Promise<number> {
    const { commands, names } = this.#parts;
    return Number(await commands.replicated(script, names.shared, [newId(), names.changes, subject]));
  }

  #unconfigure(queue: string, stamp: number): Promise<void> {
    return this.#parts.registry.run(UNCONFIGURE, queue, [stamp, this.#parts.commands.rememberMs]);
  }
}
