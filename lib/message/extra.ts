import { isPriority, isRecord, type Envelope, type FailureInfo } from '../pipe/index.js';

/** The header that carries an `Extra` as JSON. Users neither see nor set it. */
export const EXTRA_HEADER = 'notices-extra';
/** Replies travel on channels that start with this, and no wildcard matches them. */
export const REPLY_PREFIX = 'notices-reply-';

/** What a message says about itself for the library's own use. */
export interface Extra {
  /** It is tracked, and its record is kept this long after it ends. */
  keepMs?: number | undefined;
  tags?: readonly string[] | undefined;
  /** The whole delay of a tracked message. The broker may have been given a part. It is 0 once a shovel has passed the message on. */
  delayMs?: number | undefined;
  /** For an id that the library did not make: tells this message from earlier and later ones with that id. */
  uid?: string | undefined;
  parent?: ParentLink | undefined;
  scheduledAt?: number | undefined;
  /** The schedule that waits for this tick to end. */
  schedule?: string | undefined;
  /** It is a request, and this is the channel for the reply. */
  replyTo?: string | undefined;
  /** It was sent with this debounce id, so the store may have a later payload for it. */
  debounce?: string | undefined;
  /** A shovel brought it to a broker that has no priorities. */
  priority?: number | undefined;
  /** It had failed in another system when it was imported. `withEarlierFailure` checks this. */
  failed?: FailureInfo | undefined;
}

export interface ParentLink {
  queue: string;
  id: string;
  /** The id of the parent's `gather` call, and this child's place in it. */
  gather: string;
  index: number;
}

const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;
const isText = (value: unknown): value is string => typeof value === 'string';

function isExtra(value: unknown): value is Extra {
  if (!isRecord(value)) return false;
  const {
    keepMs = 0,
    delayMs = 0,
    scheduledAt = 0,
    schedule = '',
    uid = 'none',
    replyTo = REPLY_PREFIX,
    parent,
    debounce = '',
    priority = 0,
    tags = [],
  } = value;
  if (!isText(debounce) || !isPriority(priority) || !Array.isArray(tags) || !tags.every(isText)) return false;
  if (!isCount(keepMs) || !isCount(delayMs) || !isCount(scheduledAt) || !isText(schedule)) return false;
  if (!isText(uid) || !/^[\w-]{1,24}$/.test(uid)) return false;
  if (!isText(replyTo) || !replyTo.startsWith(REPLY_PREFIX)) return false;
  return parent === undefined || (isRecord(parent) && [parent.queue, parent.id, parent.gather].every(isText) && isCount(parent.index));
}

let latest: { text: string; extra: Readonly<Extra> | undefined } = { text: '', extra: undefined };

/** Another program may have written the header, so one that is not ours counts as absent. */
export function extraOf({ headers }: Pick<Envelope, 'headers'>): Extra | undefined {
  const text = headers?.[EXTRA_HEADER];
  if (typeof text !== 'string') return undefined;
  // Neighbours on a queue nearly always have the same.
  if (text !== latest.text) latest = { text, extra: parse(text) };
  return latest.extra;
}

function parse(text: string): Extra | undefined {
  try {
    const extra: unknown = JSON.parse(text);
    return isExtra(extra) ? extra : undefined;
  } catch {
    return undefined;
  }
}

export function addExtra(message: Pick<Envelope, 'headers'>, extra: Extra): void {
  const headers: Record<string, string | number | boolean> = message.headers ? { ...message.headers } : {};
  headers[EXTRA_HEADER] = JSON.stringify(extra);
  message.headers = headers;
}
