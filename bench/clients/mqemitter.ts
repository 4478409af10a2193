import mqemitter, { type MQEmitter } from 'mqemitter';
import type { Client, Connect } from '../contract.js';

export const subscribeOn =
  (emitter: Pick<MQEmitter, 'on'>): NonNullable<Client['subscribe']> =>
  (topic, handler) =>
    new Promise<void>((resolve) => emitter.on(topic, (message, done) => (void handler(message.payload), done()), resolve));

export const connect: Connect = async () => {
  const emitter = mqemitter();
  return { subscribe: subscribeOn(emitter), publish: (topic, payload) => emitter.emit({ topic, payload }) };
};
