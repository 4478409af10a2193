import { isUtf8 } from 'node:buffer';
import { connect } from 'amqplib';
import type { RabbitMQServer } from '../servers/rabbitmq.js';

/** The broker's topology and messages. It needs the management plugin. */
export async function dumpRabbitMQ(server: RabbitMQServer) {
  const response = await fetch(`${new URL(server.managementUrl!).origin}/api/definitions/%2F`, {
    headers: { authorization: `Basic ${btoa('guest:guest')}` },
  });
  const { queues, exchanges, bindings } = (await response.json()) as Record<'queues' | 'exchanges' | 'bindings', { name: string }[]>;
  const connection = await connect(server.url, { noDelay: true });
  const channel = await connection.createChannel();
  const messages: Record<string, object[]> = {};
  // The delay queues first, before their messages move on.
  for (const { name } of queues.toSorted((a, b) => Number(b.name.includes(':delay:')) - Number(a.name.includes(':delay:')))) {
    for (let message; (message = await channel.get(name));) {
      const { fields, properties, content } = message;
      const { 'x-delivery-count': returns = 0, ...headers } = properties.headers!;
      const body = isUtf8(content) ? { text: content.toString() } : { hex: content.toString('hex') };
      const { exchange, routingKey } = fields;
      (messages[name] ??= []).push({ exchange, routingKey, returns, properties: { ...properties, headers }, ...body });
    }
  }
  await connection.close();
  return { exchanges, queues, bindings, messages };
}
