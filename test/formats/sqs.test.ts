import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { useSqs } from '../sqs/rig.js';
import { DAY_MS, HEADERS, LONG_NAME, PAYLOADS } from './sqs-samples.js';

const { capturedAt, ids, queues } = JSON.parse(readFileSync(new URL('v1/sqs.json', import.meta.url), 'utf8'));

/** Bytes compare by content, whether they come as a Buffer or not. */
function plain(value) {
  if (value instanceof Uint8Array) return { bytes: [...value] };
  return value?.blob ? { blob: plain(value.blob) } : value;
}

for (const [when, ageMs] of Object.entries({ 'a minute': 60_000, 'ten years': 3650 * DAY_MS })) {
  describe(`Version 1 of the SQS format, opened after ${when}`, () => {
    const rig = useSqs();

    beforeEach(async () => {
      rig.travel(capturedAt + ageMs - Date.now());
      for (const { name, Attributes, tags, messages } of queues) {
        const { QueueUrl } = await rig.sqs.createQueue({ QueueName: name, Attributes });
        let tagText = JSON.stringify(tags);
        for (const { MessageId, receives, entry } of messages) {
          const sent = await rig.sqs.sendMessage({ QueueUrl, ...entry });
          // Tags name a message by the start of the id that SQS gave it.
          tagText = tagText.replaceAll(MessageId.slice(0, 8), sent.MessageId!.slice(0, 8));
          for (let count = 0; count < receives; count++) {
            const { Messages } = await rig.sqs.receiveMessage({ QueueUrl });
            await rig.sqs.changeMessageVisibility({ QueueUrl, ReceiptHandle: Messages![0]!.ReceiptHandle, VisibilityTimeout: 0 });
          }
        }
        if (tagText !== '{}') await rig.sqs.tagQueue({ QueueUrl, Tags: JSON.parse(tagText) });
      }
    });

    it('gives every kind of payload with its id, time and headers', async () => {
      const messages = await rig.open().dequeue('waiting', { count: 100 });
      expect(messages.map((each) => [each.id, plain(each.payload()), { ...each.headers }, each.attempt])).to.have.deep.members(
        Object.entries(PAYLOADS).map(([kind, payload]) => [ids[kind], plain(payload), HEADERS, 1]),
      );
      for (const message of messages) expect(message.createdAt().getTime()).to.be.within(capturedAt, capturedAt + 60_000);
    });

    it('keeps delays, also past 15 minutes', async () => {
      const notices = rig.open();
      const take = async (queue) => (await notices.dequeue(queue))?.payload();
      expect(await take('delayed')).to.equal(undefined);
      rig.travel(901_000);
      expect([await take('delayed'), await take('long-delayed')]).to.eql(['ten minutes', ageMs > DAY_MS ? 'two hours' : undefined]);
      if (ageMs > DAY_MS) return;
      rig.travel(7_200_000);
      expect(await take('long-delayed')).to.equal('two hours');
    });

    it('counts the attempts of held and retried messages', async () => {
      const notices = rig.open();
      const messages = [(await notices.dequeue('held'))!, (await notices.dequeue('retried'))!];
      expect(messages.flatMap((each) => [each.payload(), each.attempt])).to.eql(['held', 2, 'retried', 3]);
    });

    it("keeps a key's order and a dedupeId", async () => {
      const notices = rig.open();
      for (const [payload, attempt] of [
        [1, 2],
        [2, 1],
      ]) {
        const message = (await notices.dequeue('keyed.fifo'))!;
        expect([message.payload(), message.key, message.attempt]).to.eql([payload, 'clé 1', attempt]);
        await message.ack();
      }
      await notices.queue('deduped.fifo', 'again', { dedupeId: 'order-7' });
      expect((await notices.dequeue('deduped.fifo', { count: 2 })).map((each) => each.payload())).to.eql(['once']);
    });

    it('reads and redrives dead letters', async () => {
      const notices = rig.open();
      for (const [queue, key] of [['dead'], ['dead.fifo', 'a']] as [string, string?][]) {
        const [letter] = await notices.deadLetters(queue);
        expect(letter!.error).to.include({ message: 'card declined', code: 'DECLINED' });
        expect(letter!.diedAt().getTime()).to.be.within(capturedAt, capturedAt + 60_000);
        expect(await notices.redrive(queue)).to.equal(1);
        for (const each of [letter!, (await notices.dequeue(queue))!])
          expect([each.id, each.payload(), { ...each.headers }, each.key]).to.eql([ids[queue], PAYLOADS.rich, HEADERS, key]);
      }
    });

    it("applies a message's ttlMs and a queue's", async () => {
      const notices = rig.open();
      for (const queue of ['expiring', 'limited']) {
        const message = await notices.dequeue(queue);
        expect(message === undefined).to.equal(ageMs > DAY_MS);
        expect((message ?? (await notices.deadLetters(queue))[0])!.payload()).to.equal('within a day');
      }
    });

    it("follows a namespace's binding, and lists a name that was cut", async () => {
      const [bare, shop] = [rig.open(), rig.open({ namespace: 'shop' })];
      await shop.publish('order.sent', { id: 8 });
      const copies = await shop.dequeue('queue:audit', { count: 3 });
      expect(copies.map((each) => [each.channel, each.payload(), { ...each.headers }])).to.have.deep.members([
        ['order.paid', { id: 7 }, { tenant: 'acme' }],
        ['order.sent', { id: 8 }, {}],
      ]);
      expect(await shop.queues()).to.eql(['queue:audit']);
      expect(await bare.queues()).to.include(LONG_NAME);
      expect((await bare.dequeue(LONG_NAME))!.payload()).to.equal('long name');
    });
  });
}
