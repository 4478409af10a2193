import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { examplesIn } from '../package/examples.js';
import { usePostgres } from '../servers/postgres.js';
import { useRedis } from '../servers/redis.js';
import { Log, useInstances } from '../support/instances.js';

const { code } = examplesIn('docs/guide/tenants.md').find((example) => example.code.includes('429'))!;
const AsyncFunction = (async () => {}).constructor as FunctionConstructor;

describe("the guide's answer to a 429", () => {
  const [redis, postgres] = [useRedis(), usePostgres()];
  const open = useInstances();
  const places = {
    memory: () => ({ pipe: new MemoryPipe() }),
    Redis: () => ({ url: redis.url }),
    PostgreSQL: () => ({ url: postgres.url }),
  };

  for (const [name, place] of Object.entries(places)) {
    it(`keeps the refused message first on ${name}`, async () => {
      const lines = new Log<string>();
      const recipe = new AsyncFunction('notices', 'sleep', 'console', code.replace(/^import .*/, ''));
      await recipe(open(place()), sleep, { log: (...words) => lines.add(words.join(' ')) });
      expect((await lines.reach(3))[2]).to.equal('synced ada,bob,cy at attempt 1');
    });
  }
});
