import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import pg from 'pg';
import { eventually, range } from '../support/instances.js';
import { useDatabase } from './rig.js';

/** A client class that notes each statement. */
function recording(): { Client: typeof pg.Client; statements: string[] } {
  const statements: string[] = [];
  class Client extends pg.Client {
    override query(...args: any[]): any {
      statements.push(args[0].text ?? args[0]);
      return (super.query as (...args: unknown[]) => unknown)(...args);
    }
  }
  return { Client, statements };
}

/** Changes the process id that the server gives at login, as Neon's proxy does. */
class DisguisingSocket extends Socket {
  override emit(event: string, ...args: any[]): boolean {
    const at = event === 'data' ? (args[0] as Buffer).indexOf('K\0\0\0\x0c') : -1;
    if (at >= 0) (args[0] as Buffer).writeInt32BE(1, at + 5);
    return super.emit(event, ...args);
  }
}

const LISTENERS = `SELECT FROM pg_stat_activity WHERE application_name = $1 AND query = 'LISTEN "notices"'`;

describe("the PostgreSQL pipe's own statements", () => {
  const db = useDatabase();

  it('stop when nothing is in use, and start again with the next worker', async function () {
    this.timeout(60_000);
    const { Client, statements } = recording();
    const notices = db.open({}, { Client, application_name: db.namespace });
    const subscription = await notices.subscribe('news', () => {});
    await eventually(async () => expect(await db.rows(LISTENERS, db.namespace)).to.have.length(1));
    await subscription.unsubscribe();
    await notices.queue('jobs', 1);
    // The pipe checks and pings every five seconds, so a longer silence shows that both have stopped.
    const [SILENCE_MS, giveUpAt] = [5500, performance.now() + 20_000];
    while (statements.length > 0) {
      expect(performance.now(), `still running ${statements[0]}`).to.be.below(giveUpAt);
      statements.length = 0;
      await sleep(SILENCE_MS);
    }
    expect(await db.rows(LISTENERS, db.namespace)).to.have.length(0);
    notices.work('jobs', () => {});
    await eventually(async () => expect(await db.rows(LISTENERS, db.namespace)).to.have.length(1));
  });

  it('listen on a server that makes up its process ids', async () => {
    const notices = db.open({}, { application_name: db.namespace, stream: () => new DisguisingSocket() });
    notices.work('jobs', () => {});
    await eventually(async () => expect(await db.rows(LISTENERS, db.namespace)).to.have.length(1));
  });
});

describe("the PostgreSQL pipe's test of notifications, behind PgBouncer", () => {
  const db = useDatabase({ pooled: true });

  it("leaves none of the pooler's connections listening", async () => {
    const clients = await Promise.all(range(5).map(() => db.connect()));
    /** Holds all five of the pooler's connections at once, and asks each. */
    async function channels(): Promise<unknown[]> {
      await Promise.all(clients.map((client) => client.query('BEGIN')));
      const results = await Promise.all(clients.map((client) => client.query('SELECT pg_listening_channels(); COMMIT')));
      return results.flat().flatMap(({ rows }) => rows);
    }
    await channels();
    db.open().work('jobs', () => {});
    await eventually(async () => expect(await channels()).to.have.length(1));
    await eventually(async () => expect(await channels()).to.deep.equal([]));
  });
});
