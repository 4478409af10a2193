import type { Connection, Host, Pipe, Server, Traits } from '../../lib/pipe/index.js';
import { BATCH_SIZE } from './batches.js';
import { SqsConnection } from './connection.js';
import { FIFO } from './names.js';
import { readOptions, type SqsPipeOptions } from './options.js';
import { SPARE_BYTES, SQS_BYTES } from './wire.js';

export type { SqsPipeOptions };

const TRAITS: Traits = {
  name: 'SQS',
  // Less the envelope, and the room for it to grow.
  maxMessageBytes: SQS_BYTES - 2 * SPARE_BYTES,
  batchSize: BATCH_SIZE,
  // At 20 ms a request this allows 8,000 messages a second.
  overlap: 16,
  metered: true,
  orderedQueues: false,
  flushesDelayed: false,
  keys: { suffix: FIFO },
  exclusive: true,
};

/** With no `endpoint`, the SDK picks a host for each request. */
function serverOf({ endpoint }: SqsPipeOptions): Server | undefined {
  if (endpoint === undefined) return undefined;
  const { hostname, port, protocol } = new URL(endpoint);
  return { address: hostname.replace(/^\[|]$/g, ''), port: Number(port || (protocol === 'https:' ? 443 : 80)) };
}

/** Queues on Amazon SQS, and broadcasts through SNS. */
export class SqsPipe implements Pipe {
  readonly traits: Traits;
  readonly #options: SqsPipeOptions;

  constructor(urlOrOptions: string | SqsPipeOptions = {}) {
    this.#options = readOptions(urlOrOptions);
    this.traits = { ...TRAITS, server: serverOf(this.#options) };
  }

  open(host: Host): Connection {
    return new SqsConnection(this.#options, host);
  }
}
