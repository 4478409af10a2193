import { Command, type Redis } from 'ioredis';
import { NoticesError, type Host } from '../../lib/pipe/index.js';
import { isCluster, type Dialer } from './dialer.js';
import { Line } from './line.js';
import type { Slot } from './names.js';
import type { Client } from './options.js';
import type { Script } from './scripts/script.js';

// WAIT holds up the connection, so it gives up soon and the send is repeated.
const REPLICA_WAIT_MS = 1000;

export type Argument = string | number | Buffer;

/** The connection for everything but subscribing. */
export class Commands {
  readonly line: Line<Client>;
  /** How long Redis remembers a call, to know its repeat: well past the time for which lib repeats it. */
  readonly rememberMs: string;
  readonly #dialer: Dialer;

  constructor(dialer: Dialer, host: Host, changed: () => void) {
    this.#dialer = dialer;
    this.rememberMs = String(Math.ceil(host.sendTimeoutMs * 2 + 60_000));
    // With no password given, Redis accepts the connection and refuses the first command.
    const greet = (client: Client): Promise<unknown> => client.ping().catch((error: Error) => (/NOPERM/.test(error.message) ? undefined : Promise.reject(error)));
    this.line = new Line(dialer, host.sendTimeoutMs, { dial: () => dialer.commands(), greet, changed }, dialer.borrowed);
  }

  async use<T>(action: (client: Client) => Promise<T>): Promise<T> {
    const client = this.line.up;
    try {
      return await action(client);
    } catch (thrown) {
      throw this.#failed(client, thrown);
    }
  }

  /** Strings in the reply come as buffers if `raw` is set. */
  async run<T>({ sha, source }: Script, { keys }: Slot, args: readonly Argument[], raw = false): Promise<T> {
    const client = this.line.up as Redis & Record<'evalshaBuffer' | 'evalBuffer', Redis['eval']>;
    try {
      return (await client[raw ? 'evalshaBuffer' : 'evalsha'](sha, '2', keys[0], keys[1], ...args)) as T;
    } catch (thrown) {
      if (!(thrown as Error).message?.startsWith('NOSCRIPT')) throw this.#failed(client, thrown);
      return this.use(() => client[raw ? 'evalBuffer' : 'eval'](source, '2', keys[0], keys[1], ...args) as Promise<T>);
    }
  }

  /** As `run`, and then waits until `replicas` have the result. */
  async replicated<T>(replicas: number, script: Script, slot: Slot, args: readonly Argument[]): Promise<T> {
    const before = this.#primaryOf(slot);
    const stream = before?.stream;
    const reply = await this.run<T>(script, slot, args);
    // WAIT covers only the writes of its own connection, so that must be the one that ran the script.
    const same = (): boolean => before !== undefined && this.#primaryOf(slot) === before && before.stream === stream;
    const copies = await this.use(async () => (same() ? before!.wait(replicas, REPLICA_WAIT_MS) : 0)).catch(() => 0);
    if (copies >= replicas && same()) return reply;
    throw new NoticesError('UNAVAILABLE', `Only ${copies} of ${replicas} Redis replicas confirmed the send. Restore them, and allow this user WAIT.`, { mayBeStored: true });
  }

  #primaryOf({ keys }: Slot): Redis | undefined {
    const { client } = this.line;
    if (!client || !isCluster(client)) return client;
    const address = client.slots[new Command('get', [keys[0]]).getSlot()!]?.[0];
    return client.nodes('master').find(({ options }) => `${options.host}:${options.port}` === address);
  }

  #failed(client: Client, thrown: unknown): NoticesError {
    const error = this.#dialer.failed(thrown);
    if (error.code !== 'UNAVAILABLE' || this.line.client !== client) return error;
    if (isCluster(client)) client.refreshSlotsCache(() => {});
    // The name may lead to the new primary by now.
    else if (error.message.includes('READONLY')) this.line.redial(thrown);
    return error;
  }
}
