import PgBoss from 'pg-boss';
import type { Connect, Handler } from '../contract.js';

// Its workers poll at most twice a second, so fetching and completing by hand is far faster.
const BATCH = 500;

export const connect: Connect = async ({ url }) => {
  const boss = await new PgBoss({ connectionString: url }).start();

  async function drain(name: string, handler: Handler): Promise<void> {
    for (let jobs; (jobs = await boss.fetch(name, { batchSize: BATCH })).length > 0;) {
      for (const { data } of jobs) void handler(data);
      await boss.complete(
        name,
        jobs.map(({ id }) => id),
      );
    }
  }

  return {
    jsonOnly: true,
    async open(name) {
      await boss.createQueue(name);
      return {
        send: (payload) => boss.send(name, payload),
        sendMany: (payloads) => boss.insert(payloads.map((data) => ({ name, data }))),
        worker: async (handler) => () => drain(name, handler),
        size: () => boss.getQueueSize(name, { before: 'completed' }),
        close: async () => {},
      };
    },
  };
};
