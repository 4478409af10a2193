import { Condition, yieldToIo, type Pipe } from '../../lib/pipe/index.js';
import { withConnections, withConsumers } from '../../lib/testing/overrides.js';

// More turns of the event loop than lib takes to do all that an answer lets it.
const TURNS = 10;

async function untilQuiet(): Promise<void> {
  for (let turn = 0; turn < TURNS; turn++) await yieldToIo();
}

/**
 * The same pipe, but its calls run one at a time, each once lib has gone quiet. How calls are batched then
 * depends on lib alone, and not on which answer comes first. `onCall` hears of each send, take, settle and call to the store.
 */
export function inLockstep(pipe: Pipe, onCall: () => void): Pipe & { idle(): Promise<void> } {
  const settled = new Condition();
  let last: Promise<unknown> = Promise.resolve();

  function inTurn<T>(call: () => Promise<T>): Promise<T> {
    onCall();
    const result = last.then(async () => {
      await untilQuiet();
      return call();
    });
    last = result.catch(() => {});
    return result;
  }

  async function idle(): Promise<void> {
    for (let seen; seen !== last; await untilQuiet()) await (seen = last);
  }

  const withStore = withConnections(pipe, (connection) => {
    const store = connection.store!;
    return {
      send: (...args) => inTurn(() => connection.send(...args)),
      store: {
        get: (...args) => inTurn(() => store.get(...args)),
        range: (...args) => inTurn(() => store.range(...args)),
        commit: (...args) => inTurn(() => store.commit(...args)),
        // A broker's notifications come at any moment, so none is asked for.
        watch: () => inTurn(async () => () => {}),
      },
    };
  });
  const whole = withConsumers(withStore, (consumer) => ({
    settle: (...args) => inTurn(() => consumer.settle(...args)).finally(() => settled.notify()),
    async take(max, waitMs, signal) {
      const taken = await inTurn(() => consumer.take(max, 0, signal));
      // It waits out of turn, until a settle may have freed a key.
      if (taken.length === 0 && waitMs > 0) await settled.wait(Infinity, signal);
      return taken;
    },
  }));
  return { ...whole, idle };
}
