import { extraOf } from '../../lib/message/extra.js';
import { deadLetterRef, idOfRef } from '../../lib/pipe/envelope.js';
import { NEVER, type Connection, type DeadLettersFacet, type Outgoing, type Pipe, type StoreFacet } from '../../lib/pipe/index.js';
import { describeBatch, describeCommit, describeSend, json } from './describe.js';
import { uniqueId } from './history.js';
import type { Link } from './link.js';
import { EPOCH } from './machine.js';
import { RemoteConsumer } from './remote-consumer.js';
import { applyOnce } from './repeats.js';
import type { World } from './world.js';

/** `server` as a remote broker that is its own store, as Redis and PostgreSQL are. */
export function fencedPipe(world: World, link: Link, server: Pipe): Pipe {
  return {
    traits: server.traits,
    open(host) {
      const connection = server.open((link.host = host));
      const { admin, store, demand, peek } = connection;
      queueMicrotask(() => host.time(EPOCH + world.timeline.now, link.machine.monotonicMs()));
      const flush = (queue: string) => {
        for (const hold of world.history.holds) if (hold.queue === queue) hold.ending ??= 'flushed';
        return admin!.flush(queue);
      };
      return {
        ...commonParts(world, link, connection),
        send: (batch, request) =>
          link.call(
            (outcomes) => describeBatch(batch, describeSend, outcomes),
            () => applyOnce(request, batch, (fresh) => connection.send(fresh.map(copy), request)),
          ),
        admin: remote(link, { ...admin!, flush }),
        ...remote(link, { demand, peek }),
        keys: remote(link, connection.keys!),
        store: remoteStore(link, store!),
      };
    },
  };
}

/** `server` as a remote broker like RabbitMQ. It has no store, keys or clock, may store a send twice, and flushes only what waits. */
export function unfencedPipe(world: World, link: Link, server: Pipe): Pipe {
  return {
    traits: { ...server.traits, keys: false, priority: false, flushesDelayed: false },
    open(host) {
      const connection = server.open((link.host = host));
      const flush = async (queue: string) => {
        const consumer = connection.consume(queue, { leaseMs: 1000, exclusive: false, streaming: false });
        const acks = (await consumer.take(1000, 0, NEVER)).map((delivery) => ({ kind: 'ack' as const, delivery }));
        await consumer.settle(acks, { serial: 1, ended: false });
        await consumer.close();
      };
      // The memory pipe renames a dead letter whose id it has already. So each copy is stored under a name of its own.
      const namedCopy = (message: Outgoing) => {
        const id = message.keptId ?? message.id;
        world.history.noteCopy(uniqueId(id, extraOf(message)?.uid));
        return { ...message, id: deadLetterRef(id, world.random.between(0, 1e9)), keptId: undefined };
      };
      const list: DeadLettersFacet['list'] = async (queue, page) =>
        (await connection.deadLetters!.list(queue, page)).map((letter) =>
          Object.assign(letter, { id: idOfRef(letter.id), ref: letter.id }),
        );
      return {
        ...commonParts(world, link, connection),
        deadLetters: remote(link, { ...connection.deadLetters!, list }),
        send: (batch, request) =>
          link.call(
            (outcomes) => describeBatch(batch, describeSend, outcomes),
            async () => {
              const outcomes = await connection.send(batch.map(namedCopy), request);
              if (outcomes.length > 0 || !world.strikes('duplicate')) return outcomes;
              world.trace?.(link.name, 'FAULT the next send is stored twice');
              await connection.send(batch.map(namedCopy), request);
              return outcomes;
            },
          ),
        admin: remote(link, { ...connection.admin!, flush }),
      };
    },
  };
}

/** The memory pipe keeps the object that it is given. */
const copy = (message: Outgoing): Outgoing => ({ ...message });

const commonParts = (world: World, link: Link, connection: Connection) => ({
  consume: ((queue, options) => new RemoteConsumer(world, link, connection, queue, options)) as Connection['consume'],
  deadLetters: remote(link, connection.deadLetters!),
  settings: remote(link, connection.settings!),
  close: async () => {},
});

function remoteStore(link: Link, store: StoreFacet): StoreFacet {
  return {
    ...remote(link, store),
    commit: (queue, commits, request) =>
      link.call(
        (reply) => describeBatch(commits, (commit) => `commit ${queue}${describeCommit(commit)}`, reply?.conflicts),
        async () => {
          let now = 0;
          const conflicts = await applyOnce(request, commits, async (fresh) => {
            const reply = await store.commit(queue, fresh, request);
            now = reply.now;
            return reply.conflicts;
          });
          return { now, conflicts };
        },
      ),
    async watch(queue, kind, listener) {
      await link.call(
        () => `watch ${queue} ${kind}`,
        async () => {},
      );
      const missed = () => listener(undefined);
      const stop = await store.watch(queue, kind, (keys) => link.push(() => link.restored.has(missed) && listener(keys)));
      link.restored.add(missed);
      return () => {
        link.restored.delete(missed);
        stop();
      };
    },
  };
}

/** The facet with each of its methods behind the link. */
function remote<F extends object>(link: Link, facet: F): F {
  const members = Object.entries(facet).map(([name, member]) => {
    const call = (...args: unknown[]) =>
      link.call(
        () => `${name} ${args.map(json).join(' ')}`,
        () => member(...args),
      );
    return [name, typeof member === 'function' ? call : member];
  });
  return Object.fromEntries(members) as F;
}
