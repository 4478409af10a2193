import { json } from '../describe.js';
import type { Outcome } from '../flow-history.js';
import { REUSED_ID, type Call } from '../history.js';
import type { Invariant } from './invariant.js';

const eventOf = ({ name }: Outcome) => name.split('#')[0];

/** Each event is received by one wait, in the order of sending. A wait times out only if no event was there for it. */
export const eventsArriveOnce: Invariant = ({ history }, fail) => ({
  atEnd() {
    const sends = history.callsOf('sendEvent');
    const sendOf = ({ value }: Outcome) => sends.find(({ options }) => options!.payload === value);
    const receivers = new Map<unknown, string>();
    for (const [id, flow] of history.flows) {
      const deduplicated = new Set<unknown>();
      for (const pass of flow.passes) {
        const waits = pass.outcomes.filter(({ kind }) => kind === 'event');
        for (const [place, wait] of waits.entries()) {
          const [receiver, send] = [`${wait.name} of ${id}`, sendOf(wait)];
          if (wait.value !== undefined && (receivers.get(wait.value) ?? receiver) !== receiver)
            fail(`event ${json(wait.value)} went to ${receivers.get(wait.value)} and to ${receiver}`);
          receivers.set(wait.value, receiver);
          if (send && (send.value === false || send.options!.name !== eventOf(wait)))
            fail(`${receiver} got event ${json(wait.value)}, which was not for it`);
          if (send?.options!.dedupeId && deduplicated.add(wait.value).size > 1) fail(`${id} got two events with one dedupeId`);

          // An earlier life, or an earlier message with this id, may have had the others.
          if (pass.life > 0 || id.startsWith(REUSED_ID)) continue;
          const dueBy = wait.value === undefined ? flow.timesOutAt.get(wait.name)! : (send?.calledAt ?? Infinity);
          const isDue = ({ value, answeredAt, options }: Call) =>
            value === true && answeredAt < dueBy && options!.name === eventOf(wait) && !options!.dedupeId;
          const missed = sends.find((each) => isDue(each) && !waits.slice(0, place).some((earlier) => sendOf(earlier) === each));
          if (missed) fail(`${receiver} got ${json(wait.value)}, though event ${json(missed.options!.payload)} came before`);
        }
      }
    }
  },
});
