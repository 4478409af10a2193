import { once } from 'node:events';
import { Socket } from 'node:net';
import { connect } from 'amqplib';
import { expect } from 'chai';
import { answersRequest, gatherWrites, internalsOf, messageWithTag } from '../../pipes/rabbitmq/amqplib-internals.js';
import type { RabbitMQServer } from '../servers/rabbitmq.js';
import { eventually, put, range, scenarios } from './rig.js';

export function internals(server: RabbitMQServer): void {
  const it = scenarios(server);

  it('still show the socket and the agreed limits, and let frames share a write', async (rig) => {
    const model = await connect(`${server.url}?frameMax=8192&channelMax=99`);
    rig.defer(() => model.close());
    const { stream, frameMax, channelMax } = internalsOf(model);
    expect([stream instanceof Socket, stream.bytesRead > 0, frameMax, channelMax]).to.deep.equal([true, true, 8192, 99]);
    const channel = await model.createConfirmChannel();
    gatherWrites(model);
    const [gathered, writev] = [[] as number[], stream._writev!.bind(stream)];
    stream._writev = (chunks, done) => (gathered.push(chunks.length), writev(chunks, done));
    await put(channel, rig.name, range(10));
    expect(gathered).to.deep.equal([10]);
  });

  it('still settle a delivery by its tag alone, and say which request was refused', async (rig) => {
    const bare = await rig.bare();
    await bare.assertQueue(rig.name);
    await put(bare, rig.name, range(3));
    for (const _ of range(3)) await bare.get(rig.name);
    bare.ack(messageWithTag(1));
    bare.reject(messageWithTag(2), false);
    bare.nack(messageWithTag(3), false, true);
    const [[error]] = await Promise.all([once(bare, 'error'), bare.checkQueue(`${rig.name}.missing`).catch(() => {})]);
    expect([error.code, answersRequest(error)]).to.deep.equal([404, true]);
    const other = await rig.bare();
    await eventually(async () => expect((await other.checkQueue(rig.name)).messageCount).to.equal(1));
  });
}
