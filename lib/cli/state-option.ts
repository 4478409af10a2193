import { Option } from 'commander';
import type { MessageState } from '../index.js';

const STATES: MessageState[] = ['delayed', 'waiting', 'running', 'done', 'dead', 'cancelled'];

/** Chooses among the states of a tracked message. */
export const stateOption = (description: string): Option => new Option('--state <state>', description).choices(STATES);
