// What the handler sends to the page about tracked messages.
import type { ErrorView, PayloadView } from './views.js';

export const STATES = ['delayed', 'waiting', 'running', 'done', 'dead', 'cancelled'] as const;
export type State = (typeof STATES)[number];

export interface FoundView {
  id: string;
  state: State;
  key: string | undefined;
  tags: string[];
  attempt: number;
  createdAt: string;
  finishedAt: string | undefined;
}

export interface SearchPage {
  at: number;
  records: FoundView[];
  /** Leads to older messages. A page may have one and no records. */
  cursor: string | undefined;
}

export interface FailureView {
  attempt: number;
  at: string;
  error: ErrorView;
  step?: string | undefined;
}

export interface StatusView extends FoundView {
  startedAt: string | undefined;
  dueAt: string | undefined;
  payload: PayloadView | undefined;
  progress: PayloadView | undefined;
  result: PayloadView | undefined;
  error: ErrorView | undefined;
  failures: FailureView[];
  /** `hidden` if it is in a queue that this dashboard does not show. */
  parent: { queue: string; id: string } | 'hidden' | undefined;
  cancelling: boolean;
  waitingFor: { kind: 'sleep' | 'event' | 'gather' | 'step'; name: string } | undefined;
}

export interface ChildView {
  queue: string;
  id: string;
  index: number;
  state: State | undefined;
}

export type StepView = { name: string; state: 'running' | 'waiting' | 'done' | 'failed' | 'undone'; error?: ErrorView } & (
  | { kind: 'step'; value: PayloadView | undefined }
  | { kind: 'sleep'; until: string }
  | { kind: 'event'; until: string | undefined; value: PayloadView | undefined }
  | { kind: 'gather'; count: number; counts: Record<State, number>; children: ChildView[] }
);

export interface MessageReport {
  /** Only a tracked message has one. */
  status: StatusView | undefined;
  steps: StepView[];
}

export interface LogLine {
  index: number;
  attempt: number;
  at: string;
  value: PayloadView;
}

export interface LogPage {
  lines: LogLine[];
  more: boolean;
}
