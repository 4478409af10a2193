import { fork, type ChildProcess } from 'node:child_process';
import { on, once } from 'node:events';
import { startProxy, type Proxy } from '../servers/proxy.js';

const running = new Set<ChildProcess>();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** A producer or worker process, which reaches the broker through a proxy of its own. */
export class Actor {
  readonly name: string;
  readonly proxy: Proxy;
  /** Rejects if the process ends unasked. */
  readonly crashed: Promise<never>;
  readonly #program: URL;
  readonly #settings: string;
  #child: ChildProcess | undefined;
  #crash!: (error: Error) => void;

  static async create(role: 'producer' | 'worker' | 'flows/worker', name: string, brokerUrl: string, settings: object): Promise<Actor> {
    const url = new URL(brokerUrl);
    const proxy = await startProxy(Number(url.port));
    url.port = String(proxy.port);
    return new Actor(new URL(`${role}.mjs`, import.meta.url), name, proxy, JSON.stringify({ ...settings, name, url }));
  }

  private constructor(program: URL, name: string, proxy: Proxy, settings: string) {
    this.name = name;
    this.proxy = proxy;
    this.crashed = new Promise((_, reject) => (this.#crash = reject));
    this.#program = program;
    this.#settings = settings;
  }

  start(): void {
    const child = (this.#child = fork(this.#program, [this.#settings], { execArgv: [] }));
    running.add(child);
    child.once('exit', (code, signal) => {
      running.delete(child);
      if (this.#child === child && code !== 0) this.#crash(new Error(`${this.name} ended by itself with ${signal ?? code}`));
    });
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.#child!.kill(signal);
  }

  hold(hold: boolean): void {
    // A producer that has just finished need not hear it.
    this.#child?.send({ hold }, () => {});
  }

  /** Resolves once it has finished with a message that was sent after this call. */
  async going(): Promise<void> {
    this.#child!.send({ askedAt: Date.now() });
    await this.#hear('going');
  }

  /** Resolves once all that it has heard from the broker is in the ledger. */
  async flush(): Promise<void> {
    this.#child!.send({ flush: true });
    await this.#hear('flushed');
  }

  /** For a producer: resolves once it has met its quota and has every answer. */
  async finish(): Promise<void> {
    this.#child!.send({ stop: true });
    await once(this.#child!, 'exit');
  }

  async kill(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  async dispose(): Promise<void> {
    await Promise.all([this.kill(), this.proxy.close()]);
  }

  async #hear(word: string): Promise<void> {
    for await (const [message] of on(this.#child!, 'message')) if (message === word) return;
  }
}
