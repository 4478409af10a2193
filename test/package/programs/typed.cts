import createDefault, { createNotices, NoticesError } from 'notices';
import { MemoryPipe } from 'notices/memory';
import required = require('notices');

const notices = required<{ queues: { invoices: { id: number } } }>({ pipe: new MemoryPipe() });
notices.queue('invoices', { id: 7 }, (error, id) => console.log(error, id.length, createDefault === createNotices, NoticesError.name));

// @ts-expect-error: id is a number
export const wrongPayload = (): unknown => notices.queue('invoices', { id: '7' });
