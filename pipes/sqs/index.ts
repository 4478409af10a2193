import type { Connection, Host, Pipe, Traits } from '../../lib/pipe/index.js';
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

/** Queues on Amazon SQS, and broadcasts through SNS. */
export class SqsPipe implements Pipe {
  readonly traits = TRAITS;
  readonly #options: SqsPipeOptions;

  constructor(urlOrOptions: string | SqsPipeOptions = {}) {
    this.#options = readOptions(urlOrOptions);
  }

  open(host: Host): Connection {
    return new SqsConnection(this.#options, host);
  }
}
