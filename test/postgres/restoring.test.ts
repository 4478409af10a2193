import { expect } from 'chai';
import { errorsOf, eventually } from '../support/instances.js';
import { useDatabase } from './rig.js';

describe('PostgreSQL after it has lost its data', () => {
  const db = useDatabase();

  for (const withWorker of [true, false]) {
    it(`gets back a pause and limits from ${withWorker ? 'a worker of the queue' : 'the instance that set them'}`, async () => {
      const schema = `lost_${db.namespace}`;
      const [setter, keeper] = [db.open({}, { schema }), db.open({}, { schema })];
      for (const notices of [setter, keeper]) errorsOf(notices);
      const settings = { rate: { max: 1, perMs: 60_000 } };
      await setter.configureQueue('jobs', settings);
      await setter.pauseQueue('jobs');
      if (withWorker) {
        await setter.close();
        keeper.work('jobs', () => {});
        expect(await keeper.dequeue('jobs')).to.equal(undefined);
      }
      // Both have followed the queue for long enough to have read it for the last time.
      await keeper.subscribe('unused', () => {});
      await keeper.blockers('jobs');
      await db.rows(`DROP SCHEMA ${schema} CASCADE`);
      const reader = db.open({}, { schema });
      await eventually(async () => expect(await reader.queueSettings('jobs')).to.deep.equal({ ...settings, paused: true }));
    });
  }
});
