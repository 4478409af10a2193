import { timed } from '../clock.js';
import type { Handler, Scenario } from '../contract.js';
import { payloadsFor, tally } from './steps.js';

const CHANNEL = 'order.eu.paid';
const BURST = 1000;

const bystander = (id: number): string => [`order.r${id}.*`, `*.eu.event${id}`, `audit${id}.#`, `user.${id}.seen`][id % 4]!;

/** Publishes in bursts, until the subscriber has heard them all. */
export const broadcast: Scenario = async (client, setup) => {
  const payloads = payloadsFor(client, setup);
  let hear: Handler;
  // A bystander that heard anything would count it a second time, which fails the run.
  const patterns = setup.bystanders ? ['order.*.paid', ...Array.from({ length: setup.bystanders }, (_, id) => bystander(id))] : [CHANNEL];
  await Promise.all(patterns.map((pattern) => client.subscribe!(pattern, (payload) => hear(payload))));
  return (count) => {
    const { handler, done } = tally(count, payloads, setup);
    hear = handler;
    return timed(count, async () => {
      for (let id = 1; id <= count; id++) {
        const sent = client.publish!(CHANNEL, payloads.make(id - 1));
        if (id % BURST === 0) await sent;
      }
      await done;
    });
  };
};
