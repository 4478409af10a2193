import { threadId } from 'node:worker_threads';

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

class PaymentError extends RangeError {
  name = 'PaymentError';
  status = 429;
  headers = { 'retry-after': '5' };
  abort = () => {};
}

/** The means by which a finished message's code can throw. */
const STRAYS = {
  microtask: (wait, error) => wait.then(() => queueMicrotask(() => raise(error))),
  timer: (wait, error) => wait.then(() => setTimeout(() => raise(error))),
  rejection: (wait, error) => wait.then(() => raise(error)),
  tick: (wait, error) => wait.then(() => process.nextTick(raise, error)),
};
let nextMessageStarted;

function raise(error) {
  throw error;
}

const actions = {
  declined: () => raise(Object.assign(new PaymentError('slow down'), { cause: Object.assign(new TypeError('inner'), { port: 80 }) })),
  async caught(message) {
    const thrown = [new PaymentError('slow down'), 'text', undefined];
    const caught = thrown.map((each, index) => message.step(`step ${index}`, () => raise(each)).then(Array, (error) => error === each));
    return Promise.all(caught);
  },
  stray: (message) => void STRAYS[message.payload().by](new Promise((resolve) => (nextMessageStarted = resolve)), new Error('left behind')),
  async next(message) {
    nextMessageStarted();
    // Timers fire in order, so this one follows the stray throw.
    await new Promise((resolve) => setImmediate(() => setTimeout(resolve)));
    return message.attempt;
  },
  echo: (message) => ({ payload: message.payload(), id: message.id, headers: message.headers, attempt: message.attempt, threadId }),
  logs: (message) => [1, new Date(2)].forEach((value) => void message.log(value)),
  unheard: (message) => (void message.extend(-1), new Promise((resolve) => setImmediate(() => message.log(1).then(resolve)))),
  place: (message) => [message.key, message.priority],
  compute: (message) => (message.progress('started'), block(message.payload().ms), threadId),
  spin(message) {
    message.progress('started');
    for (;;);
  },
  exit: (message) => (message.attempt === 1 ? process.exit(3) : 'survived'),
  uncaught: () => new Promise(() => setTimeout(() => JSON.parse('{'))),
  unhandled: () => new Promise(() => void Promise.reject(new Error('unhandled'))),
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
