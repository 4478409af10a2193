import type { MessageRecord } from '../../lib/tracking/record.js';
import type { Run } from './history.js';

// What the handlers of one generated flow did and saw. A `moment` counts the timeline's events, so it orders those of one millisecond.
// A message's first life lasts until its record ends, and each redrive begins another.

/** What a step, a wait or `patched` gave the handler. */
export interface Outcome {
  kind: 'step' | 'sleep' | 'gather' | 'event' | 'patched';
  /** That of a wait for an event is the event's name, `#` and a count. */
  name: string;
  /** No two runs of a step give the same value or error. */
  value: unknown;
  failed: boolean;
  moment: number;
  /** How many calls the handler had made by then. */
  calls: number;
}

export interface Pass {
  run: Run;
  life: number;
  isUndoing: boolean;
  hasNewCode: boolean;
  /** The names of its calls, in order. */
  asked: string[];
  /** They stop when a call is refused, or the life ends. */
  outcomes: Outcome[];
  wasRefused: boolean;
  sawCancel: boolean;
}

/** One run of a step's function, or of its undo. */
export interface Effect {
  name: string;
  value: number;
  pass: Pass;
  life: number;
  moment: number;
  /** Whether its worker surely had the message when it began. */
  isRightful: boolean;
  hasUndo?: boolean;
  succeeded?: boolean;
}

export interface Ending {
  state: MessageRecord['state'];
  error: string;
  moment: number;
  /** The passes that no fault had touched by then. */
  undisturbed: Pass[];
}

export class FlowHistory {
  readonly passes: Pass[] = [];
  readonly steps: Effect[] = [];
  readonly undos: Effect[] = [];
  readonly endings: Ending[] = [];
  /** The earliest that each sleep or wait can time out, in milliseconds. */
  readonly timesOutAt = new Map<string, number>();
  /** As it was last written. */
  record: MessageRecord | undefined;

  /** Whether each pass that made both calls made them in this order, and one did. */
  startedBefore(first: string, second: string): boolean {
    const both = this.passes.filter(({ asked }) => asked.includes(first) && asked.includes(second));
    return both.length > 0 && both.every(({ asked }) => asked.indexOf(first) < asked.indexOf(second));
  }

  /** Whether the dead letter of that life says that this step's undo failed. */
  blamesUndo(life: number, name: string): boolean {
    const { error = '' } = this.endings[life] ?? {};
    return error.startsWith('The undo of') && error.split(' failed')[0]!.includes(name);
  }
}
