import { expect } from 'chai';
import { sql as drizzleSql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { Kysely, PostgresDialect, sql as kyselySql } from 'kysely';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { fromDrizzle, fromKnex, fromKysely, fromTypeORM, type Transaction } from '../../pipes/postgres/index.js';
import { thrownBy } from '../support/instances.js';
import { drained, emptied, useDatabase } from './rig.js';

interface Orm {
  /** Runs `body` in a transaction that has written one effect. */
  transact(body: (transaction: Transaction) => unknown): Promise<unknown>;
  /** Gives the adapter the whole database. */
  misuse(): unknown;
  end(): Promise<unknown>;
}

const WRITE = 'INSERT INTO effects VALUES (1)';

const ORMS: Record<string, (url: string) => Orm | Promise<Orm>> = {
  Knex(url) {
    const db = knex({ client: 'pg', connection: url });
    return {
      transact: (body) => db.transaction(async (trx) => (await trx.raw(WRITE), body(fromKnex(trx)))),
      misuse: () => fromKnex(db),
      end: () => db.destroy(),
    };
  },
  Kysely(url) {
    const db = new Kysely({ dialect: new PostgresDialect({ pool: new pg.Pool({ connectionString: url }) }) });
    return {
      transact: (body) => db.transaction().execute(async (trx) => (await kyselySql.raw(WRITE).execute(trx), body(fromKysely(trx)))),
      misuse: () => fromKysely(db),
      end: () => db.destroy(),
    };
  },
  Drizzle(url) {
    const db = drizzle(url);
    return {
      transact: (body) => db.transaction(async (tx) => (await tx.execute(drizzleSql.raw(WRITE)), body(fromDrizzle(tx)))),
      misuse: () => fromDrizzle(db as never),
      end: () => db.$client.end(),
    };
  },
  async TypeORM(url) {
    const db = await new DataSource({ type: 'postgres', url }).initialize();
    return {
      transact: (body) => db.transaction(async (manager) => (await manager.query(WRITE), body(fromTypeORM(manager)))),
      misuse: () => fromTypeORM(db.manager),
      end: () => db.destroy(),
    };
  },
};

describe("other libraries' transactions", () => {
  const db = useDatabase();
  const ROLLED_BACK = new Error('rolled back');
  const rollBack = (): Promise<never> => Promise.reject(ROLLED_BACK);
  const expected = (error: unknown): void => void expect(error).to.equal(ROLLED_BACK);

  for (const [name, connect] of Object.entries(ORMS)) {
    describe(name, () => {
      let orm: Orm;
      before(async () => (orm = await connect(db.server.url)));
      after(() => orm?.end());

      it('sends with the commit, on first use too, and not after a rollback', async () => {
        const notices = db.open({}, { schema: name });
        const payloads = ["?? $1 ' \\ :name é", Buffer.from([0, 255])];
        await orm.transact((transaction) => notices.queue('jobs', 'dropped', { transaction }).then(rollBack)).catch(expected);
        await orm.transact(async (transaction) => {
          await notices.queueMany('jobs', payloads, { transaction });
          expect(await drained(notices)).to.deep.equal([]);
        });
        expect([await drained(notices), await db.effects()]).to.deep.equal([payloads, [1]]);
      });

      it('acknowledges with the commit, and retries after a rollback', async () => {
        const notices = db.open();
        await notices.queue('jobs', 1);
        notices.work(
          'jobs',
          (message) => orm.transact((transaction) => message.ack({ transaction }).then(message.attempt === 1 ? rollBack : undefined)),
          { backoffMs: 0 },
        );
        await emptied(notices);
        expect(await db.effects()).to.deep.equal([1]);
      });

      it('stores nothing that was not awaited before a rollback, or that comes after the end', async () => {
        const notices = db.open();
        await notices.ready();
        let unawaited: Promise<unknown> | undefined;
        await orm
          .transact((transaction) => ((unawaited = notices.queue('jobs', 1, { transaction }).catch(String)), rollBack()))
          .catch(expected);
        await unawaited;
        const ended = (await orm.transact((transaction) => transaction)) as Transaction;
        expect(await notices.queue('jobs', 2, { transaction: ended }).catch(String)).to.include('NoticesError');
        expect(await drained(notices)).to.deep.equal([]);
      });

      it('stores a send that was not awaited before the commit', async () => {
        const notices = db.open();
        await notices.ready();
        let sent: Promise<unknown> | undefined;
        await orm.transact((transaction) => void (sent = notices.queue('jobs', 1, { transaction })));
        await sent;
        expect(await drained(notices)).to.deep.equal([1]);
      });

      it('refuses the whole database', () => expect(thrownBy(orm.misuse).message).to.include('not the database or pool'));
    });
  }
});
