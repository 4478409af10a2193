import type { Options } from 'amqplib';
import { expect } from 'chai';
import fc from 'fast-check';
import type { Message } from '../../lib/index.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { counts, eventually, Log, scenarios, type RabbitRig } from './rig.js';

const seed = Number(process.env.SEED ?? 1);
const COUNT = Number(process.env.RUNS ?? 200);

const typed = (type: string, value: unknown) => ({ '!': type, value });
const noise = fc.uint8Array({ maxLength: 24 }).map((bytes) => Buffer.from(bytes));
const scalar = fc.oneof(
  fc.constantFrom<unknown>(null, true, '', '1 ', '1 NaN', '1 1e999', '1 -1', '1 1700000000000', '2 0', 'a.*', 0, 1, 1.5, -1, 1e9),
  fc.constantFrom(
    typed('double', 1e308),
    typed('double', -1e308),
    typed('double', -1.5e15),
    typed('float', 0.1),
    typed('long', 2n ** 63n - 1n),
    typed('long', -(2n ** 63n)),
    typed('timestamp', 2n ** 64n - 1n),
    typed('decimal', { places: 255, digits: 1 }),
    // Tables that look like amqplib's own typed values.
    typed('table', { '!': 'timestamp' }),
    typed('table', { '!': 'double', value: 'x' }),
    typed('table', { '!': 'unknown' }),
  ),
  fc.string({ unit: 'binary' }),
  noise,
);
const value = fc.oneof(
  { weight: 4, arbitrary: scalar },
  fc.array(scalar, { maxLength: 2 }),
  fc.dictionary(fc.constantFrom('attempt', 'at', 'message', 'stack', 'code', 'toJSON', '__proto__'), scalar, { maxKeys: 3 }),
);
const ours = ['', '-expires', '-channel', '-failures', '-crashes', '-copies', '-redriven', '-death', '-header-', '-header-__proto__'];
const names = [...ours.map((end) => `x-notices${end}`), 'x-death', 'x-delivery-count', 'x-acquired-count', 'notices-wait-1', '', 'plain'];
const properties = fc.record(
  {
    headers: fc.dictionary(fc.constantFrom(...names, '__proto__', 'toString', 'x'.repeat(255)), value, { maxKeys: 3 }),
    contentType: fc.constantFrom('', 'application/json', 'application/json', 'text/plain', 'application/octet-stream', 'x'.repeat(255)),
    messageId: fc.constantFrom('', 'same', 'a\nb', 'x'.repeat(255)),
    timestamp: fc.constantFrom(0, 1e9, 1e13, 2 ** 63),
    priority: fc.constantFrom(0, 255),
  },
  { requiredKeys: ['headers'] },
);
const body = fc.oneof({ weight: 3, arbitrary: fc.json({ maxDepth: 1 }).map((text) => Buffer.from(text)) }, noise);

// These just fit in AMQP's headers. They are too deep for JSON.stringify, or leave no room for what a copy adds.
const abyss: unknown = JSON.parse('['.repeat(13_090) + ']'.repeat(13_090));
const extremes = [{ abyss }, { 'x-notices-death': 'x'.repeat(65_480) }];

async function publishAll(rig: RabbitRig, exchange: string): Promise<void> {
  const bare = await rig.bare();
  for (const [content, options] of fc.sample(fc.tuple(body, properties), { seed, numRuns: COUNT - extremes.length }))
    bare.publish(exchange, rig.name, content, options as Options.Publish);
  for (const headers of extremes) bare.publish(exchange, rig.name, Buffer.from('1'), { headers });
  await bare.waitForConfirms();
}

export function fuzz(server: RabbitMQServer): void {
  const it = scenarios(server);

  it('on a queue are handled or become a dead letter, through a peek, a retry and a redrive', async (rig) => {
    const notices = rig.notices();
    await notices.queue(rig.name, 0).then(() => notices.flushQueue(rig.name));
    await publishAll(rig, '');
    expect(await notices.peek(rig.name, { limit: COUNT })).to.have.length(COUNT);
    let handled = 0;
    const handle = (message: Message): void => {
      void [message.payload(), message.createdAt().toISOString(), message.expiresAt(), { ...message.headers }];
      if (message.attempt === 1) throw new Error('again');
      handled++;
    };
    const drained = () => eventually(async () => expect(await notices.stats(rig.name)).to.include({ waiting: 0, dead: COUNT - handled }));
    const worker = notices.work(rig.name, handle, { concurrency: 10, backoffMs: 10 });
    await drained();
    const letters = await notices.deadLetters(rig.name, { limit: COUNT });
    expect(letters.map(({ error }) => error.code))
      .to.include('UNDECODABLE')
      .and.not.include(undefined);
    expect(handled, 'the inputs that were sound').to.be.above(0);
    expect(await notices.redrive(rig.name)).to.equal(letters.length);
    await drained();
    await worker.stop();
    await counts(notices, rig.name, 0, COUNT - handled);
    // Some of the timestamps are in the future, which is reported.
    expect(notices.errors.items.map(String).filter((text) => !text.includes('Clock skew'))).to.deep.equal([]);
  });

  it('on a channel are heard or reported as UNDECODABLE, and the subscriber goes on', async (rig) => {
    const [notices, outcomes] = [rig.notices(), new Log()];
    await notices.subscribe(rig.name, (error) => outcomes.add(error?.code ?? 'heard'));
    await publishAll(rig, 'notices:channels');
    expect([...new Set(await outcomes.reach(COUNT))]).to.have.members(['heard', 'UNDECODABLE']);
    expect(notices.errors.items.map(String)).to.deep.equal([]);
  });
}
