import { createNotices } from '../index.js';
import type { Connection, Pipe } from '../pipe/index.js';

/** What a pipe does that only tests need to know. */
export interface Guarantees {
  /** One publisher's broadcasts on a channel arrive in order. Default true. */
  orderedChannels?: boolean;
  /** `stats` gives all four figures, exact at once. Default true. */
  exactStats?: boolean;
}

/** All that a pipe declares, by which a case is run or skipped. */
export type Features = Awaited<ReturnType<typeof featuresOf>>;

/** Facets belong to a connection, so this opens one and closes it again. */
export async function featuresOf(pipe: Pipe, { orderedChannels = true, exactStats = true }: Guarantees = {}, givenStore = false) {
  let connection!: Connection;
  const notices = createNotices({ pipe: { traits: pipe.traits, open: (host) => (connection = pipe.open(host)) } });
  notices.on('error', () => {});
  await notices.close();
  const { channels, bindings, admin, deadLetters, settings, store, transactions, peek, queues, requeueExpired } = connection;
  return {
    ...pipe.traits,
    orderedChannels: orderedChannels && !!channels,
    exactStats: exactStats && !!admin,
    channels: !!channels,
    bindings: !!bindings,
    admin: !!admin,
    deadLetters: !!deadLetters,
    store: !!store || givenStore,
    ownStore: !!store && !givenStore,
    transactions: !!transactions,
    settings: !!settings,
    maxLength: !!settings?.supported.includes('maxLength'),
    queueTtl: !!settings?.supported.includes('ttlMs'),
    peek: !!peek,
    peekState: !!connection.peekState,
    activity: !!connection.activity,
    queues: !!queues,
    requeueExpired: !!requeueExpired,
    keysOnAnyQueue: pipe.traits.keys === true,
    tenants: !!connection.keys,
    encodes: !pipe.local?.byReference,
  };
}
