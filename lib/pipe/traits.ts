/** What a broker can do. Lib and the conformance suite read these and never ask which pipe they have. */
export interface Traits {
  /** The broker's name, for error messages and traces. */
  readonly name: string;
  readonly maxMessageBytes: number;
  /** The most items in one `send`, `take` or `settle`. */
  readonly batchSize: number;
  /** How many sends, takes or settles may each be in flight at once. */
  readonly overlap: number;
  /** Other terms for sends alone. A batch resolves as a whole, so a broker that confirms singly wants many small ones. */
  readonly sends?: {
    readonly batchSize: number;
    readonly overlap: number;
    /** A burst starts to leave once this many wait, so that the broker works while the rest are encoded. */
    readonly headStart?: number;
    /** A batch with a broadcast overlaps no other. */
    readonly soloBroadcasts?: boolean;
  };
  /** Requests cost money, so lib waits a moment to fill batches of takes and acknowledgements. */
  readonly metered?: boolean;
  /** The broker is in this process and cannot be away, so calls need no timeout. */
  readonly inProcess?: boolean;
  /** Every call has taken effect when it returns, so lib neither batches nor orders them. */
  readonly immediate?: boolean;
  /** Payloads travel as `value`, never encoded. */
  readonly byReference?: boolean;

  /** One consumer gets messages in the order they were sent. */
  readonly orderedQueues: boolean;
  readonly orderedChannels: boolean;
  /** `stats` gives all four figures, exact at once. */
  readonly exactStats: boolean;
  /** `flushQueue` also deletes messages that are waiting out a delay, and those that consumers hold. */
  readonly flushesDelayed: boolean;
  /** `key` and `dedupeId`: on every queue, on none, or on those whose name has this suffix. */
  readonly keys: boolean | { readonly suffix: string };
  readonly mandatory: boolean;
  readonly maxLength: boolean;
  readonly queueTtl: boolean;
  readonly exclusive: boolean;
  readonly peek: boolean;
  readonly queues: boolean;
  readonly requeueExpired: boolean;
  /** Sends and workers take the `amqp` option. */
  readonly amqp?: boolean;
}
