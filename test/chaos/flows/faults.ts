import { setTimeout as sleep } from 'node:timers/promises';
import { FAULTS, type Stage } from '../faults.js';

/** Long enough for the other workers to finish the frozen one's flows. It then comes back, and goes on where it was. */
async function freeze({ worker, leaseMs, severity }: Stage, meanwhile?: () => void): Promise<void> {
  worker.signal('SIGSTOP');
  meanwhile?.();
  await sleep(leaseMs * (4 + 4 * severity));
  worker.signal('SIGCONT');
}

export const FLOW_FAULTS = {
  ...FAULTS,
  'worker frozen': (stage) => freeze(stage),
  // RabbitMQ takes a message back only when the connection ends. The worker's link to a separate store stays, so its late writes arrive.
  'worker frozen and dropped': (stage) => freeze(stage, () => stage.worker.proxy.cut()),
} satisfies Record<string, (stage: Stage) => Promise<void>>;

export type FlowFault = keyof typeof FLOW_FAULTS;
