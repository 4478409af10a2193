import type { Connect } from '../contract.js';

/** DBOS is in no row of plain queues. The scenario `threeSteps` starts and drives it. */
export const connect: Connect = async () => ({ jsonOnly: true });
