// What the fixtures were filled with, and the handlers that 0.2.0 began and today's code must finish.
import type { Message, ScheduleOptions } from '../../../lib/index.js';
import { CENTURY_MS, HEADERS, YEAR_MS } from '../v1/contents.js';

/** The youngest age at which a fixture is opened. */
export const MINUTE_MS = 60_000;
/** A wait that is over whenever a fixture is opened. */
export const OVER_MS = 30_000;
/** A wait that ends just after the fixture is opened a minute later. */
export const NEARLY_OVER_MS = MINUTE_MS + 1500;
export const LONG_MS = 50 * YEAR_MS;

/** The wait of the RabbitMQ delay queue that holds the messages of rabbitmq.json. */
export const TIER_MS = 2560;

export const KEPT = { track: { keepMs: CENTURY_MS } };
export const RESULT = { file: 'report é.csv', at: new Date(0), rows: 2n ** 70n };
export const PROGRESS = { rows: 500, seen: new Set(['a|b']) };
export const ERROR = {
  name: 'TypeError',
  message: 'card declined',
  code: 402,
  stack: 'TypeError: card declined\n    at pay',
  cause: { name: 'Error', message: 'no funds' },
};

export const NIGHTLY: ScheduleOptions = {
  queue: 'reports',
  cron: '0 2 * * *',
  timeZone: 'Europe/Berlin',
  startAt: new Date('2120-01-01T12:00Z'),
  payload: RESULT,
  headers: HEADERS,
  key: 'sales',
  ttlMs: LONG_MS,
};
export const NO_OVERLAP: ScheduleOptions = { queue: 'polls', everyMs: 200, overlap: false, payload: 'poll' };

export const LIMITS = {
  rate: { rate: { max: 3, perMs: LONG_MS } },
  keyRate: { keyRate: { max: 1, perMs: LONG_MS } },
  concurrency: { concurrency: 2, maxLength: 10 },
};

/** Handlers, by queue. `run` does the work of each step, so a step's value shows which release ran it. */
export function flows(run: (step: string) => unknown) {
  const step = (message: Message, name: string) => message.step(name, () => run(name));
  return {
    checkout: async (message: Message) => [await step(message, 'reserve'), await step(message, 'charge'), await step(message, 'ship')],
    async reminders(message: Message) {
      const welcome = await step(message, 'welcome');
      await message.sleep('pause', message.payload() as number);
      return [welcome, await step(message, 'remind')];
    },
    async orders(message: Message) {
      const plan = await step(message, 'plan');
      const children = (message.payload() as string[]).map((queue, index) => ({ queue, payload: index }));
      return [plan, await message.gather('parts', children), await step(message, 'close')];
    },
    labels: (message: Message) => run(`label ${message.payload() as number}`),
    emails: (message: Message) => run(`email ${message.payload() as number}`),
    parcels: async (message: Message) => [await step(message, 'pack'), await step(message, 'post')],
    bundles: (message: Message) =>
      message.gather('contents', [
        { queue: 'labels', payload: 10 },
        { queue: 'emails', payload: 11 },
      ]),
  };
}

/** The children of an order. 0.2.0 finished the labels, died halfway through the parcel, and never began the emails. */
export const PARTS = ['labels', 'emails', 'parcels', 'bundles', 'labels'];
