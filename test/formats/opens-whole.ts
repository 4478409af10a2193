import { expect } from 'chai';
import type { Notices, StoredError, StoredMessage } from '../../lib/index.js';
import { failure } from '../support/instances.js';
import { HEADERS, PAYLOADS } from './v1/contents.js';

export interface Ids {
  waiting: string[];
  deduplicated: string;
  dead: string;
}

/** The dead letter's error, as 0.1.0 stored it. */
export const DECLINED = { message: 'card declined', code: 'E_CARD', stack: 'Error: card declined\n    at pay' };

/** Bytes are compared by content, whether they come as a `Buffer` or not. */
function plain(payload: any): unknown {
  if (payload instanceof Uint8Array) return { content: [...payload] };
  return payload?.bytes ? { ...payload, bytes: plain(payload.bytes) } : payload;
}
const payloads = (messages: StoredMessage[]) => messages.map((message) => plain(message.payload()));

/** Checks one namespace that `fillMessages` filled, opened at least a minute and less than a century after it was captured. */
export async function expectWhole(notices: Notices, ids: Ids, capturedAt: number, error: StoredError = DECLINED): Promise<void> {
  const drain = (queue: string) => notices.dequeue(queue, { count: 100, autoAck: true });
  const queues = ['bound@{1}', 'dead', 'deduplicated', 'delayed', 'expiring', 'held', 'keyed', 'limited', 'retried', 'waiting'];
  expect(await notices.queues()).to.deep.equal(queues);

  const waiting = await drain('waiting');
  expect(payloads(waiting)).to.deep.equal(PAYLOADS.map(plain));
  expect(waiting.map(({ id }) => id)).to.deep.equal(ids.waiting);
  for (const message of waiting) {
    expect({ ...message.headers }).to.deep.equal(HEADERS);
    expect(message.createdAt().getTime()).to.be.closeTo(capturedAt, 5000);
  }

  expect(payloads(await drain('delayed'))).to.deep.equal(['soon']);
  expect(await notices.stats('delayed')).to.include({ waiting: 0, delayed: 1 });
  expect(payloads(await drain('expiring'))).to.deep.equal(['within a century']);
  expect(payloads(await drain('held'))).to.deep.equal(['held', 'behind']);
  expect((await drain('retried')).map((message) => [message.payload(), message.attempt])).to.deep.equal([['failed once', 2]]);
  for (const round of [['a1', 'b1'], ['a2'], ['a3'], []]) expect(payloads(await drain('keyed'))).to.deep.equal(round);

  expect(await notices.queue('deduplicated', 'second', { dedupeId: 'order:7' })).to.equal(ids.deduplicated);
  expect(payloads(await drain('deduplicated'))).to.deep.equal(['first']);

  const [letter, ...others] = await notices.deadLetters('dead');
  expect([letter!.id, letter!.key, letter!.attempt, { ...letter!.headers }, others]).to.deep.equal([ids.dead, 'k', 1, HEADERS, []]);
  expect(letter!.error).to.deep.equal(error);
  expect(letter!.diedAt().getTime()).to.be.closeTo(capturedAt, 5000);
  expect(await notices.redrive('dead')).to.equal(1);
  expect(payloads(await drain('dead'))).to.deep.equal(['redriven', { content: [255, 0] }]);

  await notices.publish('order.sent', 'new copy');
  expect((await drain('bound@{1}')).map((message) => [message.channel, message.payload()])).to.deep.equal([
    ['order.paid', 'copy'],
    ['order.sent', 'new copy'],
  ]);
  await failure(notices.queue('limited', 'one too many'), 'QUEUE_FULL');
  expect(payloads(await drain('limited'))).to.deep.equal(['only']);
}
