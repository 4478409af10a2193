import { Redis } from 'ioredis';
import type { Connect } from '../contract.js';

export const connect: Connect = async ({ url }) => {
  const [publisher, subscriber] = [new Redis(url, { enableAutoPipelining: true }), new Redis(url)];
  return {
    subscribe: (channel, handler) => subscriber.on('message', (_channel, text) => void handler(JSON.parse(text))).subscribe(channel),
    publish: (channel, payload) => publisher.publish(channel, JSON.stringify(payload)),
  };
};
