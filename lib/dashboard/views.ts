// What the handler sends to the page. `null` is a figure that the broker cannot give.

export const FIGURES = ['waiting', 'processing', 'delayed', 'dead'] as const;
export type Figure = (typeof FIGURES)[number];
export type Counts = Record<Figure, number | null>;

export interface QueueCounts extends Counts {
  name: string;
  /** Why none of its figures could be read. */
  error?: string;
}

export interface Overview {
  queues: QueueCounts[];
  /** Why the broker cannot list its queues. */
  unlisted?: string;
}

export interface Settings {
  title: string;
  broker: string | undefined;
  readOnly: boolean;
  refreshMs: number;
  state: 'connecting' | 'connected' | 'disconnected' | 'blocked' | 'closed';
  problem: string | undefined;
}

export interface PayloadView {
  form: 'json' | 'value' | 'undecodable';
  text: string;
  /** Characters left off the end of `text`. */
  cut: number;
  problem?: string;
}

type HeadersView = Readonly<Record<string, string | number | boolean>>;

export interface ErrorView {
  name?: string | undefined;
  message: string;
  stack?: string | undefined;
  code?: string | number | undefined;
  cause?: ErrorView | undefined;
}

export const errorLine = ({ name, message, code }: ErrorView): string =>
  `${name ? `${name}: ` : ''}${message}${code === undefined ? '' : ` (code ${code})`}`;

/** The nearest first. */
export const causesOf = (error: ErrorView | undefined): ErrorView[] => (error?.cause ? [error.cause, ...causesOf(error.cause)] : []);

export interface MessageView {
  id: string;
  attempt: number;
  createdAt: string | null;
  expiresAt: string | null | undefined;
  diedAt?: string | null;
  key: string | undefined;
  channel: string | undefined;
  contentType: string | undefined;
  headers: HeadersView;
  payload: PayloadView;
  error?: ErrorView;
}

export interface MessagePage {
  messages: MessageView[];
  more: boolean;
}

export interface NoticeView {
  at: string;
  channel: string;
  headers: HeadersView;
  payload: PayloadView;
}

export type TailEvent =
  | { kind: 'live' }
  | { kind: 'notices'; notices: NoticeView[]; skipped: number }
  | { kind: 'gap'; reason: string }
  | { kind: 'ended'; reason: string };

export const PAGE_SIZE = 25;

/** Other origins cannot send this header without a preflight, which the handler refuses. */
export const CHANGE_HEADER = 'x-notices-dashboard';
