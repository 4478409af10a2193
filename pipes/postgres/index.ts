import pg from 'pg';
import type { Connection, Host, Pipe, Server, Traits } from '../../lib/pipe/index.js';
import { connect } from './connection.js';
import { readOptions, type PoolLike, type PostgresPipeOptions, type Settings } from './options.js';

export { migrationSql } from './migrations.js';
export { fromDrizzle, fromKnex, fromKysely, fromPrisma, fromTypeORM, type Transaction } from './orms.js';
export type { PostgresPipeOptions };

const TRAITS: Traits = {
  name: 'PostgreSQL',
  // As base64, and copied a few times, this stays well within the 1 GB that PostgreSQL allows a value.
  maxMessageBytes: 64 * 1024 * 1024,
  batchSize: 1000,
  // Statements on different connections commit in any order, so one at a time is what keeps a queue's order.
  overlap: 1,
  orderedQueues: true,
  flushesDelayed: true,
  keys: true,
  priority: true,
  exclusive: true,
};

/** A client that never connects reads the URL, the options and the environment as the real ones will. */
function serverOf({ pool, config }: Settings): Server | undefined {
  try {
    const { host, port } = new pg.Client((pool as pg.Pool | undefined)?.options ?? (config as pg.ClientConfig));
    return { address: host, port };
  } catch {
    // `open` fails for the same reason, and says why.
    return undefined;
  }
}

/** PostgreSQL 14 or later, directly or through a pooler. */
export class PostgresPipe implements Pipe {
  readonly traits: Traits;
  readonly #settings: Settings;

  constructor(urlOrPoolOrOptions?: string | PoolLike | PostgresPipeOptions) {
    this.#settings = readOptions(urlOrPoolOrOptions);
    this.traits = { ...TRAITS, server: serverOf(this.#settings) };
  }

  open(host: Host): Connection {
    return connect(this.#settings, host);
  }
}
