import { expect } from 'chai';
import { sql as drizzleSql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { CamelCasePlugin, Kysely, ParseJSONResultsPlugin, PostgresDialect, sql as kyselySql } from 'kysely';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { fromDrizzle, fromKnex, fromKysely, fromTypeORM, type Transaction } from '../../pipes/postgres/index.js';
import { failure, range, thrownBy } from '../support/instances.js';
import { mostQueriesAtOnce } from './overlap.js';
import { drained, emptied, useDatabase } from './rig.js';

interface Orm {
  /** Runs `body` in a transaction that has written one effect. */
  transact(body: (transaction: Transaction) => unknown): Promise<unknown>;
  /** The same, with nothing written first. */
  transactEmpty(body: (transaction: Transaction) => unknown): Promise<unknown>;
  /** Gives the adapter the whole database. */
  misuse(): unknown;
  end(): Promise<unknown>;
}

const WRITE = 'INSERT INTO effects VALUES (1)';

// Each library is set up to rewrite its results, as applications do.
const parseJson = (text: string): unknown => (/^[[{\d]/.test(text) ? JSON.parse(text) : text);
const types = { getTypeParser: (oid: number) => (oid === pg.types.builtins.TEXT ? parseJson : pg.types.getTypeParser(oid)) } as never;
const upperCased = (row: object): object => Object.fromEntries(Object.entries(row).map(([name, value]) => [name.toUpperCase(), value]));

const ORMS: Record<string, (url: string) => Orm | Promise<Orm>> = {
  Knex(url) {
    const db = knex({ client: 'pg', connection: url, postProcessResponse: (result) => result.rows?.map(upperCased) ?? result });
    return {
      transact: (body) => db.transaction(async (trx) => (await trx.raw(WRITE), body(fromKnex(trx)))),
      transactEmpty: (body) => db.transaction(async (trx) => body(fromKnex(trx))),
      misuse: () => fromKnex(db),
      end: () => db.destroy(),
    };
  },
  Kysely(url) {
    const db = new Kysely({
      dialect: new PostgresDialect({ pool: new pg.Pool({ connectionString: url, types }) }),
      plugins: [new ParseJSONResultsPlugin(), new CamelCasePlugin({ upperCase: true })],
    });
    return {
      transact: (body) => db.transaction().execute(async (trx) => (await kyselySql.raw(WRITE).execute(trx), body(fromKysely(trx)))),
      transactEmpty: (body) => db.transaction().execute(async (trx) => body(fromKysely(trx))),
      misuse: () => fromKysely(db),
      end: () => db.destroy(),
    };
  },
  Drizzle(url) {
    const db = drizzle(url);
    return {
      transact: (body) => db.transaction(async (tx) => (await tx.execute(drizzleSql.raw(WRITE)), body(fromDrizzle(tx)))),
      transactEmpty: (body) => db.transaction(async (tx) => body(fromDrizzle(tx))),
      misuse: () => fromDrizzle(db as never),
      end: () => db.$client.end(),
    };
  },
  async TypeORM(url) {
    const db = await new DataSource({ type: 'postgres', url }).initialize();
    return {
      transact: (body) => db.transaction(async (manager) => (await manager.query(WRITE), body(fromTypeORM(manager)))),
      transactEmpty: (body) => db.transaction(async (manager) => body(fromTypeORM(manager))),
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

      it('runs one query at a time, also in a transaction that has written nothing', async () => {
        const notices = db.open();
        await notices.ready();
        const send = (transaction: Transaction) =>
          Promise.all(range(3).map((n) => notices.queue('jobs', n, { transaction, track: n === 2 })));
        expect(await mostQueriesAtOnce(() => orm.transactEmpty(send))).to.equal(1);
        expect(await drained(notices)).to.deep.equal(range(3));
      });

      it('gives a conflict its SQLSTATE as the code', async () => {
        const notices = db.open({}, { schema: `conflict_${name}` });
        await notices.ready();
        await db.rows(`CREATE FUNCTION "conflict_${name}".conflict() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE serialization_failure; END';
          CREATE TRIGGER conflict BEFORE INSERT ON "conflict_${name}".messages EXECUTE FUNCTION "conflict_${name}".conflict()`);
        await failure(
          orm.transact((transaction) => notices.queue('jobs', 1, { transaction })),
          '40001' as never,
        );
      });

      it('refuses the whole database', () => expect(thrownBy(orm.misuse).message).to.include('not the database or pool'));
    });
  }
});
