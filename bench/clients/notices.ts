import { createNotices, type Message, type Notices } from 'notices';
import { MemoryPipe } from 'notices/memory';
import type { Connect, Handler, Queue, Setup } from '../contract.js';
import { queueAt } from './sqs.js';

type Calls = Pick<Notices, 'queue' | 'work' | 'dequeue' | 'publish' | 'subscribe'>;

const FAN_OUT = ['a', 'b', 'c', 'd', 'e'];
const rethrow = (error: unknown): void => {
  if (error) throw error;
};

function throughMixin(notices: Notices): Calls {
  const target = notices.notify({});
  return {
    queue: target.notifyQueue.bind(target),
    work: target.notifyWork.bind(target),
    dequeue: target.notifyDequeue.bind(target),
    publish: target.notifyPublish.bind(target),
    subscribe: target.notifySubscribe.bind(target),
  } as unknown as Calls; // Only the handlers' `this` differs.
}

async function orderSchema() {
  const { z } = await import('zod');
  return z.object({ id: z.number(), customer: z.string(), sku: z.string(), quantity: z.number(), cents: z.number(), note: z.string() });
}

/** `checked` names the one queue that has a schema. */
async function start({ url, copy, traced }: Setup, checked?: string): Promise<Notices> {
  const schemas = checked === undefined ? undefined : { queues: { [checked]: await orderSchema() } };
  const where = url === 'memory://' ? { pipe: new MemoryPipe({ copy }) } : { url };
  const notices = createNotices({ ...where, schemas }) as unknown as Notices;
  notices.on('error', (error) => process.nextTick(rethrow, error));
  // With no listener, the dead letters that the redrive row makes would be printed as warnings.
  notices.on('dead', () => {});
  if (traced) {
    await import('./tracing.js');
    notices.use((await import('notices/otel')).telemetry());
  }
  await notices.ready();
  return notices;
}

/** Puts each optional feature to use on another queue, whose worker stays. */
async function addNeighbour(notices: Notices): Promise<void> {
  const payload = { id: 0, customer: '', sku: '', quantity: 0, cents: 0, note: '' };
  await notices.bind('neighbour.#', 'neighbour');
  await Promise.all(
    Array.from({ length: 1000 }, (_, id) => notices.queue('neighbour', payload, { key: `k${id % 50}`, dedupeId: `d${id}` })),
  );
  let left = 1000;
  await new Promise<void>((resolve) => notices.workBatch('neighbour', (messages) => (left -= messages.length) === 0 && resolve()));
}

/** Takes and acknowledges until the queue is empty, awaiting each step. */
async function dequeueByPromise(calls: Calls, name: string, count: number, handler: Handler): Promise<void> {
  const finish = (message: Message): Promise<void> => (void handler(message.payload()), message.ack());
  if (count === 1) for (let message; (message = await calls.dequeue(name));) await finish(message);
  else for (let messages; (messages = await calls.dequeue(name, { count })).length > 0;) await Promise.all(messages.map(finish));
}

/** As BullMQ does it: finishing one message and taking the next are awaited together. */
async function dequeueTogether(calls: Calls, name: string, handler: Handler): Promise<void> {
  for (let message = await calls.dequeue(name); message;) {
    void handler(message.payload());
    [, message] = await Promise.all([message.ack(), calls.dequeue(name)]);
  }
}

function dequeueByCallback(calls: Calls, name: string, count: number, handler: Handler): void {
  let unsettled = 0;
  const settled = (error: unknown): void => {
    rethrow(error);
    if (--unsettled === 0) next();
  };
  const took = (error: unknown, found: Message | Message[] | undefined): void => {
    rethrow(error);
    for (const message of Array.isArray(found) ? found : found ? [found] : []) {
      unsettled++;
      void handler(message.payload());
      message.ack(settled);
    }
  };
  const next = (): void => (count === 1 ? calls.dequeue(name, took) : calls.dequeue(name, { count }, took));
  next();
}

async function open(notices: Notices, name: string, setup: Setup): Promise<Queue> {
  const { concurrency, attempts, delayMs, dequeue, batch, fanOut, url } = setup;
  const calls = setup.mixin ? throughMixin(notices) : notices;
  const options = { concurrency, attempts, ...(setup.failing && { backoffMs: 0 }) };
  const names = fanOut ? FAN_OUT.map((suffix) => name + suffix) : [name];
  if (fanOut === 'bound') await Promise.all(names.map((queue) => notices.bind(name, queue)));
  const limits = { rate: setup.perSecond ? { max: setup.perSecond, perMs: 1000 } : undefined, concurrency: setup.sharedConcurrency };
  if (limits.rate || limits.concurrency) await notices.configureQueue(name, limits);
  if (setup.keyConcurrency) await notices.configureQueue(name, { keyConcurrency: setup.keyConcurrency });
  // The peers declare their queue before the clock starts, too.
  if (url.startsWith('amqp:')) await notices.dequeue(name);
  let worker: { stop(): Promise<void> } | undefined;

  const elsewhere = setup.apart ? await start(setup) : undefined;

  function sender(): Queue['send'] {
    if (elsewhere) {
      const { queue } = setup.mixin ? throughMixin(elsewhere) : elsewhere;
      return (payload) => queue(name, payload);
    }
    if (fanOut === 'bound') return (payload) => calls.publish(name, payload);
    if (fanOut) return (payload) => Promise.all(names.map((queue) => calls.queue(queue, payload)));
    const { priorities, debounceIds } = setup;
    if (priorities) return (payload) => calls.queue(name, payload, { priority: payload.id % priorities });
    if (debounceIds) {
      const optionsFor = ({ id }: { id: number }) => ({ debounce: { id: `d${id % debounceIds}`, ms: 60_000 } });
      if (!setup.callbacks) return (payload) => calls.queue(name, payload, optionsFor(payload));
      return (payload) =>
        new Promise((resolve, reject) =>
          calls.queue(name, payload, optionsFor(payload), (error, id) => (error ? reject(error) : resolve(id))),
        );
    }
    if (setup.callbacks)
      return (payload) =>
        new Promise((resolve, reject) => calls.queue(name, payload, (error, id) => (error ? reject(error) : resolve(id))));
    return delayMs || setup.keys ? (payload, key) => calls.queue(name, payload, { delayMs, key }) : (payload) => calls.queue(name, payload);
  }

  function work(handler: Handler): unknown {
    if (setup.together) return dequeueTogether(calls, name, handler);
    if (dequeue) return (setup.callbacks ? dequeueByCallback : dequeueByPromise)(calls, name, dequeue, handler);
    return (worker = batch
      ? notices.workBatch(name, (messages) => messages.forEach((message) => void handler(message.payload())), { ...options, size: batch })
      : calls.work(name, (message) => handler(message.payload()), options));
  }

  async function size(): Promise<number> {
    const counts = await Promise.all(names.map((queue) => notices.stats(queue)));
    return counts.reduce((sum, { waiting, processing = 0, delayed = 0 }) => sum + waiting + processing + delayed, 0) / names.length;
  }

  return {
    send: sender(),
    // The mixin has no call for many: its user makes 1,000 calls in a tick.
    ...(!setup.mixin && { sendMany: (payloads) => notices.queueMany(name, payloads) }),
    worker: async (handler) => () => work(handler),
    ...(url.startsWith('amqp:') && { release: async () => worker?.stop() }),
    size: url.startsWith('sqs:') ? queueAt(url, name).size : size,
    redrive: () => notices.redrive(name),
    async close() {
      await worker?.stop();
      await elsewhere?.close();
      if (url.startsWith('amqp:')) await notices.deleteQueue(name);
    },
  };
}

export const connect: Connect = async (setup) => {
  const notices = await start(setup, setup.neighbours ? 'neighbour' : undefined);
  if (setup.neighbours) await addNeighbour(notices);
  const calls = setup.mixin ? throughMixin(notices) : notices;
  return {
    // Schemas are fixed when an instance is made, and each pass has a new queue.
    open: async (name) => open(setup.schema ? await start(setup, name) : notices, name, setup),
    subscribe: (pattern, handler) =>
      calls.subscribe(pattern, (error, payload) => (error ? process.nextTick(rethrow, error) : handler(payload))),
    publish: (channel, payload) => calls.publish(channel, payload),
  };
};
