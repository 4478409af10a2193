import createDefault, { createNotices, NoticesError, QueueWorker, type Message, type Notices } from 'notices';
import { MemoryPipe } from 'notices/memory';
import required = require('notices');

type Names = { queues: { invoices: { id: number } } };
const notices: Notices<Names> = required<Names>({ pipe: new MemoryPipe() });
notices.queue('invoices', { id: 7 }, (error, id) => console.log(error, id.length, createDefault === createNotices, NoticesError.name));

export const codeOf = (error: unknown): required.ErrorCode | false => error instanceof NoticesError && error.code;
export type Used = [NoticesError, QueueWorker, Message<number>];

// @ts-expect-error: id is a number
export const wrongPayload = (): unknown => notices.queue('invoices', { id: '7' });
// @ts-expect-error: the mixin is checked where Mongoose is not installed, too
export const wrongName = (): unknown => notices.notify({}).notifyLength('invoice');
