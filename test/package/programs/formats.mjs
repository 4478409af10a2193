// Throws unless import and require give the very same things. It runs in Node and in Vitest.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);

for (const name of process.env.ENTRY_POINTS.split(' ')) {
  const imported = await import(name);
  assert.notDeepEqual(Object.keys(imported), []);
  assert.deepEqual({ ...imported }, { ...require(name) }, name);
}

const { default: createNotices, NoticesError, shovel } = await import('notices');
assert.equal(require('notices'), createNotices);
const [from, to] = [require('notices')('memory://'), createNotices('memory://')];
await assert.rejects(from.queue('', 1), NoticesError);
await from.queue('jobs', 1);
await to.ack(await from.dequeue('jobs'));
await shovel({ from, to, queue: 'jobs' }).stop();
await Promise.all([from.close(), to.close()]);
