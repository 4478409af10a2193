import { expect } from 'chai';
import { createNotices, type Notices, type NoticesError, type NoticesOptions, type Stats } from '../../lib/index.js';
import { eventually, Gate, Log } from '../../lib/testing/waiting.js';
import { callRedis } from '../servers/cluster.js';
import { startProxy, type Proxy } from '../servers/proxy.js';
import { needsRedis, startRedis, type RedisServer } from '../servers/redis.js';
import { startNode, type Program } from '../support/programs.js';
import { together } from './together.js';

export { setTimeout as sleep } from 'node:timers/promises';
export { eventually, failure, Gate, Log, range } from '../../lib/testing/waiting.js';

// Each server that is running has a listener for 'exit', and many run at once.
process.setMaxListeners(100);

export type Watched = Notices & { errors: Log<NoticesError> };
export type Server = RedisServer & { call(...command: (string | number | Buffer)[]): Promise<unknown> };

/** What one scenario starts, all of which ends with it. */
export class Rig {
  readonly #undo: (() => unknown)[] = [];

  defer(undo: () => unknown): void {
    this.#undo.push(undo);
  }

  async keep<T extends { stop(): Promise<void> }>(starting: Promise<T>): Promise<T> {
    const started = await starting;
    this.defer(() => started.stop());
    return started;
  }

  async redis(...args: string[]): Promise<Server> {
    const server = await this.keep(startRedis({ args }));
    return { ...server, call: (...command) => callRedis(server.port, ...command) };
  }

  async proxy(target: { port: number }, options?: { delayMs: number }): Promise<Proxy & { url: string }> {
    const proxy = await startProxy(target.port, options);
    this.defer(() => proxy.close());
    return Object.assign(proxy, { url: `redis://127.0.0.1:${proxy.port}` });
  }

  /** An instance whose `error` events are logged. */
  open(where: { url: string } | Pick<Required<NoticesOptions>, 'pipe'>, options: NoticesOptions = {}): Watched {
    const notices: Notices = createNotices({ ...('url' in where ? { url: where.url } : where), ...options });
    const errors = new Log<NoticesError>();
    notices.on('error', errors.add);
    this.defer(() => notices.close({ timeoutMs: 0 }));
    return Object.assign(Object.create(notices) as Notices, { errors });
  }

  /** Opens by itself when the scenario ends. */
  gate(): Gate {
    const gate = new Gate();
    this.defer(gate.open);
    return gate;
  }

  /** Runs `code` in a process of its own, in which `createNotices()` reaches `url`. */
  program({ url }: { url: string }, code: string, nodeOptions: string[] = []): Program {
    const source = `import { createNotices } from 'notices';\n${code}`;
    const program = startNode([...nodeOptions, '--input-type=module', '-e', source], { env: { NOTICES_URL: url } });
    this.defer(() => (program.child.kill('SIGKILL'), program.ended));
    return program;
  }

  async end(): Promise<void> {
    for (const undo of this.#undo.toReversed()) await undo();
  }
}

/** Call it in a `describe`. Gives an `it` for scenarios that share nothing, and so run at the same time. */
export function scenarios(width = 8): (title: string, body: (rig: Rig) => Promise<void>) => void {
  before(function () {
    needsRedis(this);
  });
  const it = together(width);
  return (title, body) =>
    it(title, async () => {
      const rig = new Rig();
      await body(rig).finally(() => rig.end());
    });
}

export const codesOf = ({ errors }: Watched): string[] => errors.items.map((error) => error.code);

export const healthy = (notices: Notices): Promise<unknown> =>
  eventually(() => expect(notices.health().ok, notices.health().error?.message).to.equal(true));
export const unhealthy = (notices: Notices): Promise<unknown> => eventually(() => expect(notices.health().ok).to.equal(false));

/** Waits for the counts to be these. A figure left out must be 0. */
export const counts = (notices: Notices, queue: string, expected: Partial<Stats>): Promise<unknown> =>
  eventually(async () => expect(await notices.stats(queue)).to.deep.equal({ waiting: 0, processing: 0, delayed: 0, dead: 0, ...expected }));

/** Publishes until the subscriber behind `heard` has one. */
export async function reaches(publisher: Notices, channel: string, heard: Log): Promise<void> {
  const token = Math.random();
  await eventually(async () => {
    await publisher.publish(channel, token);
    expect(heard.items).to.include(token);
  });
}

export const missedIn = (heard: Log): number => heard.items.filter((item) => (item as NoticesError).code === 'MISSED').length;
