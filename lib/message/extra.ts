import { isRecord, type Envelope } from '../pipe/index.js';

/** The header that carries an `Extra` as JSON. Users neither see nor set it. */
export const EXTRA_HEADER = 'notices-extra';
/** Replies travel on channels that start with this, and no wildcard matches them. */
export const REPLY_PREFIX = 'notices-reply-';

/** What a message says about itself for the library's own use. */
export interface Extra {
  /** It is tracked, and its record is kept this long after it ends. */
  keepMs?: number;
  /** The whole delay of a tracked message. The broker may have been given a part. */
  delayMs?: number;
  parent?: ParentLink;
  scheduledAt?: number;
  /** The schedule that waits for this tick to end. */
  schedule?: string;
  /** It is a request, and this is the channel for the reply. */
  replyTo?: string;
}

export interface ParentLink {
  queue: string;
  id: string;
  /** The id of the parent's `gather` call, and this child's place in it. */
  gather: string;
  index: number;
}

/** Another program may have written the header, so one that is not ours counts as absent. */
export function extraOf({ headers }: Pick<Envelope, 'headers'>): Extra | undefined {
  const text = headers?.[EXTRA_HEADER];
  if (typeof text !== 'string') return undefined;
  try {
    const extra: unknown = JSON.parse(text);
    return isRecord(extra) ? extra : undefined;
  } catch {
    return undefined;
  }
}

export function addExtra(message: Pick<Envelope, 'headers'>, extra: Extra): void {
  message.headers = { ...message.headers, [EXTRA_HEADER]: JSON.stringify(extra) };
}
