import { Logger, makeWorkerUtils, run, type Runner } from 'graphile-worker';
import pg from 'pg';
import type { Connect } from '../contract.js';

const logger = new Logger(() => () => {});

/** As its performance guide advises: jobs are fetched and completed in batches. */
const worker = { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };

export const connect: Connect = async ({ url, concurrency = 1 }) => {
  const pgPool = new pg.Pool({ connectionString: url }).on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  const utils = await makeWorkerUtils({ pgPool, logger });
  await utils.migrate();
  return {
    jsonOnly: true,
    async open(name) {
      let runner: Promise<Runner> | undefined;
      return {
        send: (payload) => utils.addJob(name, payload),
        sendMany: (payloads) => utils.addJobs(payloads.map((payload) => ({ identifier: name, payload }))),
        worker: async (handler) => () =>
          (runner = run({ pgPool, logger, concurrency, noHandleSignals: true, taskList: { [name]: handler }, preset: { worker } })),
        async size() {
          const sql = 'SELECT count(*)::int FROM graphile_worker.jobs WHERE task_identifier = $1';
          return (await pgPool.query<{ count: number }>(sql, [name])).rows[0]!.count;
        },
        close: async () => (await runner)?.stop(),
      };
    },
  };
};
