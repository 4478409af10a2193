import { threadId } from 'node:worker_threads';

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

const actions = {
  echo: (message) => ({ payload: message.payload(), id: message.id, headers: message.headers, attempt: message.attempt, threadId }),
  compute: (message) => (message.progress('started'), block(message.payload().ms), threadId),
  spin(message) {
    message.progress('started');
    for (;;);
  },
  exit: (message) => (message.attempt === 1 ? process.exit(3) : 'survived'),
  uncaught: () => new Promise(() => setTimeout(() => JSON.parse('{'))),
  fail: () => Promise.reject(Object.assign(new RangeError('no card'), { code: 402 })),
  unsendable: () => () => {},
  reject: (message) => void message.reject(new TypeError('unwanted')),
  refused: (message) => message.extend(-1).catch((error) => error.code),
  async flow(message) {
    const bytes = await message.step('first', () => Buffer.from(`attempt ${message.attempt}`));
    const [child] = await message.gather('children', [{ queue: 'jobs', payload: { action: 'compute', ms: 0 } }]);
    await message.sleep('rest', 20);
    if (message.attempt === 1) throw new Error('once');
    return [bytes.toString(), child === threadId];
  },
};

export default (message) => actions[message.payload().action](message);
