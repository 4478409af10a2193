import { clientOf } from '../../lib/client/create-notices.js';
import type { Notices } from '../../lib/index.js';
import { NoticesError, type Pipe } from '../../lib/pipe/index.js';
import { killablePipe } from '../../lib/testing/killable-pipe.js';
import { withConnections, withConsumers } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';

export const HOUR_MS = 3_600_000;
const KINDS = ['record', 'journal', 'gather', 'children', 'claim', 'probe', 'step', 'wait', 'committed'];

export const featuresOf = (notices: Notices) => clientOf(notices)!.features('This test');

/** The keys of all that the store holds about the messages of these queues. */
export async function storedKeys(notices: Notices, ...queues: string[]): Promise<string[]> {
  const keys: string[] = [];
  for (const queue of queues)
    for (const kind of KINDS)
      for await (const page of featuresOf(notices).store.list(queue, kind)) keys.push(...page.map((key) => `${kind}:${key}`));
  return keys;
}

export type Call = { name: 'send' | 'commit' | 'take' | 'settle' | 'flush'; args: any[] };

/** Passes each call that can change anything through `around`. */
export function intercepted(pipe: Pipe, around: (call: Call, run: () => Promise<any>) => Promise<any>): Pipe {
  const wrap =
    (name: Call['name'], target: any) =>
    (...args: any[]) =>
      around({ name, args }, () => target[name](...args));
  const outer = withConnections(pipe, (connection) => {
    const { store, admin } = connection;
    const keep = (facet: any, name: Call['name']) =>
      new Proxy(facet, { get: (_, key) => (key === name ? wrap(name, facet) : (facet[key]?.bind?.(facet) ?? facet[key])) });
    return {
      send: wrap('send', connection),
      ...(store && { store: keep(store, 'commit') }),
      ...(admin && { admin: keep(admin, 'flush') }),
    };
  });
  return withConsumers(outer, (consumer) => ({ take: wrap('take', consumer), settle: wrap('settle', consumer) }));
}

/** A pipe whose connection dies as a killed process's does, once a call that `isLast` picks has had its effect. */
export function dyingAfter(pipe: Pipe, isLast: (call: Call) => boolean): { pipe: Pipe; died: Promise<void>; isDead: () => boolean } {
  const life = killablePipe(pipe);
  let dead = false;
  let tell: () => void;
  const died = new Promise<void>((resolve) => (tell = resolve));
  const dying = intercepted(life.pipe, async (call, run) => {
    const result = await run();
    if (!dead && !(call.name === 'take' && result.length === 0) && isLast(call)) {
      dead = true;
      void life.kill().then(tell);
    }
    if (dead) throw new NoticesError('CLOSED', 'The test killed this connection.');
    return result;
  });
  return { pipe: dying, died, isDead: () => dead };
}

/** A broker with no store, as RabbitMQ and SQS are. */
export const bare = (pipe: Pipe): Pipe => withConnections(pipe, () => ({ store: undefined }) as object);

/** A copy of the pipe in which as many days have passed for the store's entries. */
export function daysLater(pipe: MemoryPipe, days: number): MemoryPipe {
  const [state, later] = [pipe.getState(), new MemoryPipe()];
  for (const entry of state.store ?? []) if (entry.expiresAt) entry.expiresAt -= days * 24 * HOUR_MS;
  later.recover(state);
  return later;
}
