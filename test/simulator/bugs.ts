import {
  NoticesError,
  type Commit,
  type Connection,
  type Delivery,
  type Disposition,
  type KeysFacet,
  type Outgoing,
  type Pipe,
  type QueueDemand,
  type StoreFacet,
} from '../../lib/pipe/index.js';
import { withConnections, withConsumers } from '../../lib/testing/overrides.js';
import type { INVARIANTS } from './invariants/index.js';

// A bug for each invariant to catch. Each is planted in the server, behind the links.

type Bug = (server: Pipe) => Pipe;
type Page = Awaited<ReturnType<StoreFacet['range']>>;

const inSends =
  (change: (batch: readonly Outgoing[]) => readonly Outgoing[]): Bug =>
  (server) =>
    withConnections(server, (connection) => ({ send: (batch, request) => connection.send(change(batch), request) }));

const inDispositions =
  (change: (disposition: Disposition) => Disposition): Bug =>
  (server) =>
    withConsumers(server, (consumer) => ({ settle: (dispositions, request) => consumer.settle(dispositions.map(change), request) }));

const inStore =
  (replace: (store: StoreFacet) => Partial<StoreFacet>): Bug =>
  (server) =>
    withConnections(server, ({ store }) => ({ store: { ...store!, ...replace(store!) } }));

const inKeys =
  (replace: (keys: KeysFacet) => Partial<KeysFacet>): Bug =>
  (server) =>
    withConnections(server, ({ keys }) => ({ keys: { ...keys!, ...replace(keys!) } }));

const inDemand =
  (wrong: Partial<QueueDemand>): Bug =>
  (server) =>
    withConnections(server, ({ demand }) => ({ demand: async (...args) => ({ ...(await demand!(...args)), ...wrong }) }));

const inDeliveries =
  (change: (delivery: Delivery) => Partial<Delivery>): Bug =>
  (server) =>
    withConsumers(server, (consumer) => ({
      take: async (...args) => (await consumer.take(...args)).map((delivery) => Object.assign(delivery, change(delivery))),
    }));

const inCommits = (change: (commit: Commit) => Commit): Bug =>
  inStore((store) => ({ commit: (queue, commits, request) => store.commit(queue, commits.map(change), request) }));

const inAllCommits =
  (change: (commit: Commit) => Commit): Bug =>
  (server) =>
    inCommits(change)(inDispositions((each) => ({ ...each, commit: each.commit && change(each.commit) }))(server));

const inJournalReads = (change: (page: Page) => Page): Bug =>
  inStore((store) => ({
    range: (queue, range) => store.range(queue, range).then((page) => (range.prefix.startsWith('journal:') ? change(page) : page)),
  }));

const inJournalEntries = (from: string | RegExp, to: string): Bug =>
  inJournalReads((page) => ({ ...page, entries: page.entries.map((entry) => ({ ...entry, value: entry.value.replace(from, to) })) }));

const losesWritesTo = (kind: string): Bug =>
  inCommits((commit) => (commit.writes.some(({ key }) => key.startsWith(kind)) ? { ...commit, expect: [], writes: [] } : commit));

/** A worker that has lost its lease still gets its writes in, as if the broker had no fence. */
const noFence: Bug = (server) =>
  withConnections(server, (connection) => ({
    consume(queue, options) {
      const consumer = connection.consume(queue, options);
      return {
        take: (...args) => consumer.take(...args),
        close: () => consumer.close(),
        async settle(dispositions, request) {
          const outcomes = await consumer.settle(dispositions, request);
          const refused = outcomes.filter(({ index }) => dispositions[index]!.commit && 'error' in outcomes[0]!);
          const commits = refused.map(({ index }) => ({ ...dispositions[index]!.commit!, expect: [] }));
          await connection.store!.commit(queue, commits, request);
          return outcomes.filter((outcome) => !refused.includes(outcome));
        },
      };
    },
  }));

const refusesWhatItStores = (connection: Connection): Partial<Connection> => ({
  async send(batch, request) {
    await connection.send(batch, request);
    throw new NoticesError('QUEUE_FULL', 'The queue is full.', { mayBeStored: false });
  },
});

export const BUGS: Record<keyof typeof INVARIANTS, [what: string, bug: Bug]> = {
  oneHolder: [
    'leases lapse early',
    (server) =>
      withConnections(server, (connection) => ({ consume: (queue, options) => connection.consume(queue, { ...options, leaseMs: 20 }) })),
  ],
  keyOrder: [
    'messages of one key get separate lines',
    (server) => {
      const separate = inSends((batch) => batch.map((message) => ({ ...message, key: message.key && `${message.key} ${message.id}` })));
      return inDeliveries(({ key }) => ({ key: key?.split(' ')[0] }))(separate(server));
    },
  ],
  keyConcurrency: [
    "a key's own concurrency is too high",
    inKeys((keys) => ({ configure: (queue, key, concurrency) => keys.configure(queue, key, concurrency && 10) })),
  ],
  keyRate: ["the store loses a key's own rate", losesWritesTo('keylimit:')],
  pausedKeyWaits: [
    'a pause ends early',
    inKeys((keys) => ({ hold: (queue, key, reason, ms) => keys.hold(queue, key, reason, reason === 'paused' ? 50 : ms) })),
  ],
  flushedKeyStaysEmpty: [
    "a key's flush takes no look at what waits",
    inKeys((keys) => ({ peek: async (...args) => (args[2] === 'waiting' ? [] : keys.peek(...args)) })),
  ],
  priorityIsKept: [
    'a message that comes back has no priority',
    inDeliveries(({ redelivered }) => (redelivered ? { priority: undefined } : {})),
  ],
  higherGoesFirst: [
    'lower priorities go first',
    (server) => {
      const negated = ({ priority }: { priority?: number | undefined }) => ({ priority: priority && -priority });
      return inDeliveries(negated)(inSends((batch) => batch.map((message) => ({ ...message, ...negated(message) })))(server));
    },
  ],
  debouncedRunAlone: [
    'the store loses which debounced message runs',
    inAllCommits((commit) => ({ ...commit, writes: commit.writes.filter(({ key }) => !key.startsWith('running:')) })),
  ],
  debouncedCallsJoin: [
    'the store loses which debounced message waits',
    inCommits((commit) => ({
      ...commit,
      writes: commit.writes.map((write) => (write.key.startsWith('debounce:') ? { ...write, ttlMs: 1 } : write)),
    })),
  ],
  debounceWaits: [
    'a call that joins a message makes it due',
    inCommits((commit) => ({
      ...commit,
      writes: commit.writes.map((write) =>
        write.value?.includes('"call"') ? { ...write, value: write.value.replace(/"dueAt":\d+/, '"dueAt":0') } : write,
      ),
    })),
  ],
  lastCallIsHandled: [
    "the store loses a later call's payload",
    inCommits((commit) => ({ ...commit, writes: commit.writes.filter(({ key }) => !key.startsWith('call:')) })),
  ],
  concurrencyLimit: ['the store loses who has which slots', losesWritesTo('slots:')],
  rateLimit: ['the store loses the log of a rate', losesWritesTo('rate:')],
  noOverlap: [
    'the store forgets that a schedule must not overlap',
    inCommits((commit) => ({
      ...commit,
      writes: commit.writes.map((write) => ({ ...write, value: write.value?.replace('"overlap":false', '"overlap":true') })),
    })),
  ],
  noTickIsMissed: [
    'a commit loses some of its sends',
    inCommits((commit) => ({ ...commit, send: commit.send?.filter(({ id }) => id < '8') })),
  ],
  oneOutcomePerStep: ['a journal reads as empty', inJournalReads((page) => ({ ...page, entries: [] }))],
  sameOutcomes: [
    'a journal is read backwards',
    inJournalReads((page) => ({
      ...page,
      entries: page.entries.map((entry, place) => ({ ...entry, value: page.entries.at(-1 - place)!.value })),
    })),
  ],
  savedStepsStay: ['saved steps lose their names', inJournalEntries('"name":"step', '"name":"lost')],
  redriveStartsAgain: ['undos read as failed', inJournalEntries(/"kind":"undo"/, '"kind":"undo","error":"[{}]"')],
  eventsArriveOnce: [
    'an event stays after it is received',
    inAllCommits((commit) => ({ ...commit, writes: commit.writes.filter(({ key, value }) => value || !key.startsWith('event:')) })),
  ],
  stepsAreUndone: ['saved steps lose their undos', inJournalEntries('"undoable"', '"lost"')],
  noStepAfterCancel: [
    'the cancel of a running message is not stored',
    inCommits((commit) => ({ ...commit, writes: commit.writes.filter(({ value }) => !value?.includes('"cancelling"')) })),
  ],
  oneMessagePerId: [
    'a send overwrites the record of its id',
    inSends((batch) => batch.map((message) => ({ ...message, commit: message.commit && { ...message.commit, expect: [] } }))),
  ],
  finalStaysFinal: ['a stale holder is not fenced', noFence],
  trueResults: [
    'a result is damaged',
    inDispositions((disposition) => {
      const { commit } = disposition;
      const writes = commit?.writes.map((write) => ({ ...write, value: write.value?.replace('by run ', 'by run 9') }));
      return { ...disposition, commit: commit && { ...commit, writes: writes! } };
    }),
  ],
  cancelIsCertain: [
    'a cancel is applied twice, and the second answer is given',
    inStore((store) => ({
      async commit(queue, commits, request) {
        const cancels = commits.filter(({ writes }) => writes.some(({ value }) => /"cancelled".*"inBroker"/.test(value ?? '')));
        await store.commit(queue, cancels, request);
        return store.commit(queue, commits, request);
      },
    })),
  ],
  nothingIsEarly: ['delays are ignored', inSends((batch) => batch.map((message) => ({ ...message, delayMs: 0 })))],
  storedOnce: ['each send is stored twice', inSends((batch) => [...batch, ...batch.filter(({ commit, dedupe }) => !commit && !dedupe)])],
  nothingIsLost: ['a delayed send is confirmed and not stored', inSends((batch) => batch.filter(({ delayMs }) => delayMs === 0))],
  refusedNeverArrives: ['a send is stored and refused', (server) => withConnections(server, refusesWhatItStores)],
  onlyExpectedErrors: ['reading a journal gives no list', inJournalReads((page) => ({ ...page, entries: undefined as never }))],
  noCallerHangs: ['watches stay silent', inStore(() => ({ watch: async () => () => {} }))],
  queuesEmpty: [
    'a retry waits for a day',
    inDispositions((disposition) => (disposition.kind === 'retry' ? { ...disposition, delayMs: 86_400_000 } : disposition)),
  ],
  recordsEnd: [
    'an acknowledgement loses its commit',
    inDispositions((disposition) => (disposition.kind === 'ack' ? { ...disposition, commit: undefined } : disposition)),
  ],
  findAgreesWithStatus: [
    'a commit loses its deletions from an index',
    inAllCommits((commit) => ({ ...commit, writes: commit.writes.filter(({ key, value }) => !key.startsWith('index:') || value === '') })),
  ],
  logsAreWhole: [
    "a commit loses a log's first lines",
    inAllCommits((commit) => ({ ...commit, writes: commit.writes.filter(({ key }) => !/:log:0+$/.test(key)) })),
  ],
  failuresAreLogged: [
    'a retry is applied, and answered as if its message had been flushed',
    (server) =>
      withConsumers(server, (consumer) => ({
        async settle(dispositions, request) {
          const outcomes = await consumer.settle(dispositions, request);
          return dispositions[0]!.kind === 'retry' ? [{ index: 0, error: new NoticesError('CANCELLED', 'It was flushed.') }] : outcomes;
        },
      })),
  ],
  demandShowsWork: ['running messages are not counted', inDemand({ running: 0 })],
  demandEndsAtZero: ['a message counts as running for ever', inDemand({ running: 1 })],
  untilEmptyLeavesNothing: ['waiting messages are not counted', inDemand({ waiting: 0 })],
  untilEmptyStops: ['a message counts as waiting for ever', inDemand({ waiting: 1, hasNoKeys: true })],
  noEntryIsLeft: [
    'entries never expire',
    inCommits((commit) => ({ ...commit, writes: commit.writes.map(({ key, value }) => ({ key, value })) })),
  ],
};
