import { randomInt } from 'node:crypto';
import { NoticesError } from '../../lib/pipe/index.js';
import type { Broker } from './broker.js';
import { ifMissing, replyCode, RESOURCE_LOCKED } from './faults.js';
import { Link } from './link.js';
import type { Lock } from './locks.js';

type Parts = Pick<Broker, 'config' | 'host' | 'names' | 'link' | 'locks' | 'closing'>;

/**
 * Lets others tell a process that is blocked from one that has ended. It holds an exclusive queue
 * on a connection with no heartbeat, which the broker therefore keeps until the socket closes.
 */
export class Presence {
  readonly #parts: Parts;
  #link: Link | undefined;
  #current: { id: number; lock: Lock } | undefined;
  #starting: Promise<number> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Resolves with the id under which others can find this instance. A lost connection ends that id. */
  async show(): Promise<number> {
    if (this.#current?.lock.held) return this.#current.id;
    return (this.#starting ??= this.#start().finally(() => (this.#starting = undefined)));
  }

  isOwn(id: number): boolean {
    return this.#current?.id === id && this.#current.lock.held;
  }

  async exists(id: number): Promise<boolean> {
    const { link, names } = this.#parts;
    try {
      return (await link.use((channel) => channel.checkQueue(names.helper('presence', id))).catch(ifMissing)) !== undefined;
    } catch (thrown) {
      if (replyCode(thrown) !== RESOURCE_LOCKED) throw thrown;
      return true;
    }
  }

  async close(deadline: AbortSignal): Promise<void> {
    await this.#link?.close(deadline);
  }

  async #start(): Promise<number> {
    const { config, host, names, locks, closing } = this.#parts;
    if (closing.aborted) throw new NoticesError('CLOSED', 'The instance was closed.');
    // Whatever heartbeat the URL names.
    const nodes = config.nodes.map((node) => ({ ...node, connect: { ...node.connect, heartbeat: 0 } }));
    const link = (this.#link ??= new Link({ ...config, nodes }, 0, host.sendTimeoutMs));
    await Promise.all([link.tried(closing), this.#current?.lock.release()]);
    const id = randomInt(2 ** 47);
    const lock = await locks.attempt(link, names.helper('presence', id));
    if (!lock) throw link.unavailable;
    this.#current = { id, lock };
    return id;
  }
}
