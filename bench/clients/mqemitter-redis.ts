import mqemitterRedis from 'mqemitter-redis';
import type { Connect } from '../contract.js';
import { subscribeOn } from './mqemitter.js';

export const connect: Connect = async ({ url }) => {
  // Given a URL, it would leave out its auto-pipelining.
  const { hostname: host, port } = new URL(url);
  const emitter = mqemitterRedis({ host, port: Number(port) });
  return {
    subscribe: subscribeOn(emitter),
    publish: (topic, payload) => new Promise((resolve) => emitter.emit({ topic, payload }, resolve)),
  };
};
