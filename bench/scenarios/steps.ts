import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Handler, Queue, Setup } from '../contract.js';
import { payloads, type Payloads } from '../payloads.js';

const CHUNK = 1000;

let names = 0;

/** Short, since some libraries store the name with every message. */
export const newName = (): string => `q${process.pid.toString(36)}-${(names++).toString(36)}`;

export const payloadsFor = (client: Client, { payload = 'small' }: Setup): Payloads => payloads[payload](client.jsonOnly ?? false);

export function expectCount(what: string, found: number, wanted: number): void {
  if (found !== wanted) throw new Error(`Expected ${wanted} ${what}, and found ${found}.`);
}

/** Makes a call for each id below `count`. Each caller awaits one call before it makes the next. */
export async function byCallers(count: number, callers: number, call: (id: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const caller = async (): Promise<void> => {
    while (next < count) await call(next++);
  };
  await Promise.all(Array.from({ length: callers }, caller));
}

/** Sends the ids from `first` up to `end`. */
export async function fill(queue: Queue, { make }: Payloads, { callers, keys }: Setup, end: number, first = 0): Promise<void> {
  let next = first;
  if (callers) {
    const caller = async (): Promise<void> => {
      for (let id; (id = next++) < end;) await queue.send(make(id), keys ? `k${id % keys}` : undefined);
    };
    await Promise.all(Array.from({ length: callers }, caller));
    return;
  }
  while (next < end) {
    const chunk = Array.from({ length: Math.min(CHUNK, end - next) }, () => make(next++));
    await (queue.sendMany?.(chunk) ?? Promise.all(chunk.map((payload) => queue.send(payload))));
  }
}

/** A handler that does what the row asks, and a promise that it has finished each id exactly once. */
export function tally(count: number, { read }: Payloads, { waitMs, failing }: Setup): { handler: Handler; done: Promise<void> } {
  const [FAILED, FINISHED] = [1, 2];
  const states = new Uint8Array(count);
  let left = count;
  let resolve: () => void;
  const done = new Promise<void>((settle) => (resolve = settle));

  const finish = (id: number): void => {
    // Thrown outside the handler, where no library can take it for a failed attempt.
    if (!(states[id]! < FINISHED)) process.nextTick(expectCount, `run of message ${id}`, 2, 1);
    states[id] = FINISHED;
    if (--left === 0) resolve();
  };
  const handler: Handler = (payload) => {
    const id = read(payload);
    if (failing && states[id] === 0 && id % Math.round(1 / failing) === 0) {
      states[id] = FAILED;
      throw new Error('The first attempt fails.');
    }
    // 37 shares no factor with the rows' longest waits, so each length comes equally often, in a mixed order.
    return waitMs ? sleep(1 + ((id * 37) % waitMs), id).then(finish) : finish(id);
  };
  return { handler, done };
}

/** Resolves once the broker has the last acknowledgement. */
export async function emptied(queue: Queue): Promise<void> {
  if (queue.release) expectCount('messages left', await queue.release().then(queue.size), 0);
  else while ((await queue.size()) > 0) await sleep(1);
}
