export interface Server {
  /** A host name, an IP address or the path of a Unix socket. Never a URL, which could hold a password. */
  readonly address: string;
  readonly port?: number | undefined;
}

/** A broker's limits and habits. Lib and the conformance suite read these and never ask which pipe they have. */
export interface Traits {
  /** The broker's name, for error messages and traces. */
  readonly name: string;
  /** Where the broker is, for traces. Left out if that is not one known place. */
  readonly server?: Server | undefined;
  /** For traces, on RabbitMQ: the routing key of a message that is sent to this queue. */
  readonly routingKey?: (queue: string, namespace: string | undefined) => string;
  readonly maxMessageBytes: number;
  /** The most items in one `send`, `take` or `settle`. */
  readonly batchSize: number;
  /** How many sends, takes or settles may each be in flight at once. */
  readonly overlap: number;
  /** Other limits for sends alone. A batch resolves as a whole, so a broker that confirms singly wants many small ones. */
  readonly sends?: {
    readonly batchSize: number;
    readonly overlap: number;
    /** A burst starts to leave once this many wait, so that the broker works while the rest are encoded. */
    readonly headStart?: number;
    /** A batch with a broadcast overlaps no other, unless that one has stalled and shares no name with it. */
    readonly soloBroadcasts?: boolean;
  };
  /** Requests cost money, so lib waits a moment to fill batches of takes and acknowledgements. */
  readonly metered?: boolean;
  /** How long past its timeout a shutdown waits for a connected broker to take messages back, if 400 ms may be too little. */
  readonly handBackMs?: number;
  /** A consumer's calls reach the broker, and are answered, in order. So a `take` may follow a `settle` or another `take` without waiting. */
  readonly pipelined?: boolean;
  /**
   * A take is slow, and a hand-back slower. So under a rate, a worker takes a message up to this long before it may start,
   * and keeps it through a short wait.
   */
  readonly takeAheadMs?: number;
  /** One consumer gets messages in the order they were sent. */
  readonly orderedQueues?: boolean;
  /** `flush` also deletes messages that are waiting out a delay, and those that consumers hold. */
  readonly flushesDelayed?: boolean;
  /** `key` and `dedupeId`: on every queue, on none, or on those whose name has this suffix. */
  readonly keys?: boolean | { readonly suffix: string };
  /** Messages may have a `priority`. */
  readonly priority?: boolean;
  /** Workers may be `exclusive`. */
  readonly exclusive?: boolean;
  /** Sends and workers take the `amqp` option. */
  readonly amqp?: boolean;
}
