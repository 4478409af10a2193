import type { Page, Peeked, QueueSettings } from '../../lib/pipe/index.js';
import type { Registry } from './registry.js';
import type { Script } from './scripts/script.js';
import { Entry, textOrBytes } from './wire.js';

type PageReply = [settings: Buffer, cursor: unknown, skip: unknown, ...items: [entry: Buffer, dueAt?: Buffer][]];

/** Settings are "maxLength ttlMs", with 0 for none, and then any `keyConcurrency`. */
export function readSettings(text: string | null): QueueSettings {
  const [maxLength, ttlMs, keyConcurrency] = (text ?? '').split(' ').map(Number);
  return { ...(maxLength && { maxLength }), ...(ttlMs && { ttlMs }), ...(keyConcurrency && { keyConcurrency }) };
}

/** Runs a script that gives a page of messages, after its own `args`. One that has to search goes on from a cursor until it finds some. */
export async function readPage(
  registry: Registry,
  script: Script,
  queue: string,
  { offset, limit }: Page,
  args: string[] = [],
): Promise<Peeked[]> {
  for (let [skip, cursor] = [offset, 0]; ;) {
    const [settings, next, left, ...items] = await registry.run<PageReply>(script, queue, [...args, skip, limit, cursor], true);
    [skip, cursor] = [Number(left), Number(next)];
    if (items.length === 0 && cursor > 0) continue;
    const { ttlMs } = readSettings(settings.toString());
    return items.map(([raw, dueAt]) => Object.assign(new Entry(textOrBytes(raw), ttlMs), { dueAt: dueAt && Number(dueAt.toString()) }));
  }
}
