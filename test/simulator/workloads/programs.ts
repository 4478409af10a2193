import { json } from '../describe.js';
import { REUSED_ID } from '../history.js';
import { PlannedFailure, type Instance } from '../instance.js';
import { STORM_MS } from '../settings.js';
import { CHILD_QUEUE, ProgramPass } from './program-pass.js';
import { drawProgram } from './program.js';
import { times, type Workload } from './workload.js';

export const PROGRAM_QUEUE = 'orders';

/** One generated flow, with its events. Its own id, if it has one, is sent several times, and its code may change while it runs. */
export const programs: Workload = (world) => {
  const { random, queues, history, timeline, auditor, trace } = world;
  const queue = PROGRAM_QUEUE;
  const options = random.pick([{ id: 'order' }, { id: 'order' }, { id: REUSED_ID, track: { keepMs: 100 } }, { track: true }, {}]);
  const newCodeAt = random.maybe(0.3, random.between(0, STORM_MS * 0.6));
  const program = drawProgram(random, { hasEvents: 'id' in options || 'track' in options, changes: newCodeAt !== undefined });
  trace?.('program', json({ ...program, newCodeAt }));
  queues.set(queue, {}).set(CHILD_QUEUE, {});
  const target = () => options.id ?? history.confirmed[0]?.value ?? history.runs.find((run) => run.queue === queue)?.id;
  let events = 0;

  const send = (instance: Instance) =>
    instance.call({ method: 'queue', queue, label: 'order', options }, (notices) => notices.queue(queue, {}, options));
  const sendEvent = (instance: Instance) => {
    const id = target();
    if (id === undefined) return;
    const event = { name: random.pick(program.events), payload: ++events, dedupeId: random.maybe(0.3, 'same') };
    instance.call({ method: 'sendEvent', queue, id, options: event }, (notices) =>
      notices.sendEvent(queue, id, event.name, event.payload, { dedupeId: event.dedupeId }),
    );
  };
  const cancel = (instance: Instance) => {
    const id = target();
    if (id !== undefined) instance.call({ method: 'cancel', queue, id }, (notices) => notices.cancel(queue, id));
  };
  const redrive = (instance: Instance) => instance.call({ method: 'redrive', queue }, (notices) => notices.redrive(queue));
  const someEvents = () => times(program.events.length > 0 ? random.between(0, 3) : 0, () => sendEvent);

  return {
    start(instance) {
      instance.work(queue, async (message, _, run) => {
        const running = new ProgramPass(world, message, run, timeline.now >= (newCodeAt ?? 0));
        await running.perform(program.body);
        if (running.pass.life === 0 && program.end === 'throw') throw new PlannedFailure();
        if (running.pass.life === 0 && program.end === 'reject') await message.reject('planned');
        return `order by run ${history.runs.indexOf(run)}`;
      });
      if (!json(program).includes('gather')) return;
      instance.work<{ ms: number; fails: boolean }>(CHILD_QUEUE, async (message, { ms, fails }, run) => {
        await instance.machine.sleep(ms);
        if (fails) await message.reject('planned');
        return `item by run ${history.runs.indexOf(run)}`;
      });
    },
    first(instance) {
      send(instance);
      // Many flows are over before the first of the other actions.
      for (const action of [...someEvents(), ...times(random.pick([0, 0, 0, 1]), () => cancel)])
        timeline.after(random.between(0, 300), () => world.awake.length > 0 && action(random.pick(world.awake)));
    },
    sends: [...times(options.id ? 2 : 0, () => send), ...someEvents()],
    actions: [
      ...times(options.id ? 1 : 0, () => send),
      ...someEvents(),
      ...times(random.pick([0, 0, 1]), () => cancel),
      ...times(random.pick([0, 3]), () => redrive),
    ],
    /** Ends the waits that have no timeout. */
    async windDown() {
      const id = target();
      if (id === undefined || !(await auditor.status(queue, id))) return;
      for (const name of program.events) await auditor.sendEvent(queue, id, name, ++events);
    },
  };
};
