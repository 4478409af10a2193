import { NoticesError } from '../../lib/pipe/index.js';

// These use each library's own way to run raw SQL, and import none of them.

type Query = (sql: string, values: string[]) => PromiseLike<unknown>;

/** A transaction of another library's, for the `transaction` option. */
export class Transaction {
  /** Only in the types, where it tells this from a library's own transaction, which may have the other two fields. */
  declare readonly adapted: true;
  /** The library's own object, which is the same however often it is adapted. */
  readonly connection: object;
  /** Resolves with the rows. */
  readonly query: Query;

  constructor(connection: object, query: Query) {
    this.connection = connection;
    this.query = query;
  }
}

function expectTransaction(isOne: unknown, adapter: string, source: string): void {
  if (!isOne)
    throw new NoticesError('INVALID_ARGUMENT', `${adapter} takes the transaction that ${source} gives, not the database or pool.`);
}

const rowsOf = (result: unknown): unknown => (result as { rows?: unknown } | undefined)?.rows ?? result;

/** Takes the `trx` of `knex.transaction()`. */
export function fromKnex(trx: {
  isTransaction?: boolean | undefined;
  raw(sql: string, values: string[]): PromiseLike<unknown>;
}): Transaction {
  expectTransaction(trx?.isTransaction, 'fromKnex', 'knex.transaction()');
  return new Transaction(trx, (sql, values) => trx.raw(sql.replace(/\$\d+/g, '?'), values).then(rowsOf));
}

/** Takes the `trx` of `db.transaction().execute()` or `db.startTransaction()`. */
export function fromKysely(trx: {
  isTransaction: boolean;
  withoutPlugins(): { executeQuery(query: never): Promise<unknown> };
}): Transaction {
  expectTransaction(trx?.isTransaction, 'fromKysely', 'db.transaction().execute()');
  return new Transaction(trx, (sql, parameters) => {
    const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
    return trx
      .withoutPlugins()
      .executeQuery({ sql, parameters, query, queryId: { queryId: 'notices' } } as never)
      .then(rowsOf);
  });
}

/** Takes the `tx` of `db.transaction()`. */
export function fromDrizzle(tx: { rollback(): unknown; execute(query: never): PromiseLike<unknown> }): Transaction {
  expectTransaction(typeof tx?.rollback === 'function', 'fromDrizzle', 'db.transaction()');
  // Drizzle takes anything whose `getSQL()` can give the text and the parameters.
  return new Transaction(tx, (sql, params) => tx.execute({ getSQL: () => ({ toQuery: () => ({ sql, params }) }) } as never).then(rowsOf));
}

/** Takes the `tx` of `prisma.$transaction(async (tx) => ...)`. */
export function fromPrisma(tx: { $queryRawUnsafe(sql: string, ...values: string[]): PromiseLike<unknown> }): Transaction {
  expectTransaction(typeof tx?.$queryRawUnsafe === 'function' && !('$connect' in tx), 'fromPrisma', 'prisma.$transaction()');
  return new Transaction(tx, (sql, values) => tx.$queryRawUnsafe(sql, ...values).then(rowsOf));
}

interface QueryRunner {
  isTransactionActive: boolean;
  query(sql: string, values: string[]): Promise<unknown>;
}

/** Takes the `manager` of `dataSource.transaction()`, or a query runner that has started one. */
export function fromTypeORM(source: QueryRunner | { queryRunner?: QueryRunner | undefined }): Transaction {
  const runner = (source as { queryRunner?: QueryRunner } | undefined)?.queryRunner ?? (source as QueryRunner | undefined);
  expectTransaction(runner?.isTransactionActive, 'fromTypeORM', 'dataSource.transaction()');
  return new Transaction(runner!, (sql, values) => runner!.query(sql, values));
}
