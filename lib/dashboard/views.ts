// What the handler sends to the page. `null` is a figure that the broker cannot give.

export const FIGURES = ['waiting', 'processing', 'delayed', 'dead'] as const;
export type Figure = (typeof FIGURES)[number];
export type Counts = Record<Figure, number | null>;

export interface QueueCounts extends Counts {
  name: string;
  /** Why none of its figures could be read. */
  error?: string;
}

/** As the instance's `Blocker`, with times as text. */
export type BlockerView =
  | { reason: 'paused'; until?: string }
  | { reason: 'rate'; max: number; perMs: number; until: string }
  | { reason: 'keyRate'; max: number; perMs: number; until: string; keys: string[] }
  | { reason: 'concurrency'; max: number; running: number }
  | { reason: 'store'; error: string };

export interface Figures extends Counts {
  /** This and `failed` are running totals. */
  finished: number | null;
  failed: number | null;
  oldestWaitingMs: number | null;
}

export const UNKNOWN: Figures = {
  waiting: null,
  processing: null,
  delayed: null,
  dead: null,
  finished: null,
  failed: null,
  oldestWaitingMs: null,
};

export interface QueueRow extends QueueCounts, Figures {
  demand: number | null;
  blockers: BlockerView[] | null;
  /** A broker whose queues need no making has no trace of this name. */
  unused?: boolean;
}

export interface Overview {
  /** When the reading began, in milliseconds since 1970. */
  at: number;
  queues: QueueRow[];
  /** Why the broker cannot list its queues. */
  unlisted?: string;
}

export interface RateView {
  max: number;
  perMs: number;
}

export interface QueueSetup {
  can: { pause: boolean; tracking: boolean; tenants: boolean };
  limits: {
    rate?: RateView | undefined;
    keyRate?: RateView | undefined;
    concurrency?: number | undefined;
    keyConcurrency?: number | undefined;
    maxLength?: number | undefined;
    ttlMs?: number | undefined;
  } | null;
}

export interface KeyRow {
  key: string;
  waiting: number;
  processing: number;
  paused: boolean;
  /** This and `rate` override the queue's `keyConcurrency` and `keyRate`. */
  concurrency?: number | undefined;
  rate?: RateView | undefined;
}

export interface KeyReport extends KeyRow {
  delayed: number;
  dead: number;
}

export interface KeyList {
  at: number;
  keys: KeyRow[];
  more: boolean;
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
  priority: number;
  channel: string | undefined;
  contentType: string | undefined;
  headers: HeadersView;
  payload: PayloadView;
  error?: ErrorView;
}

export interface ListedMessage extends MessageView {
  /** Names one dead letter, even where several share an id. */
  ref: string;
  dueAt: string | undefined;
}

/** The lists of a queue, and the figure that counts each. */
export const LISTS = { waiting: 'waiting', running: 'processing', delayed: 'delayed', dead: 'dead' } as const;
export type List = keyof typeof LISTS;

export interface MessagePage {
  at: string;
  messages: ListedMessage[];
  more: boolean;
  /** The broker's count, just after the list was read. */
  total: number | null;
}

export interface GroupList {
  at: number;
  groups: { group: string; error: ErrorView; count: number; lastDiedAt: string | null }[];
  complete: boolean;
}

export interface ScheduleView {
  id: string;
  queue: string;
  cron: string | undefined;
  everyMs: number | undefined;
  timeZone: string;
  nextAt: string | undefined;
  lastAt: string | undefined;
  /** Its next time is well past, so nothing is firing it. */
  overdue: boolean;
}

export interface BindingView {
  pattern: string;
  queue: string;
}

export interface NoticeView {
  /** Its place among all that its feed has heard, from 1. */
  serial: number;
  at: string;
  channel: string;
  headers: HeadersView;
  payload: PayloadView;
}

export interface TailReading {
  feed: string;
  /** How many broadcasts the feed has heard, and how often it may have missed some. */
  heard: number;
  gaps: number;
  notices: NoticeView[];
}

export const TAIL_SIZE = 200;

export const PAGE_SIZE = 25;

export const LARGEST_KEYS = 10;

/** Other origins cannot send this header without a preflight, which the handler refuses. */
export const CHANGE_HEADER = 'x-notices-dashboard';
