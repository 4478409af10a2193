import { Redis } from 'ioredis';
import pg from 'pg';

/** An entry of the store as the server has it, read behind the library's back. */
export interface Entry {
  key: string;
  value: string;
  expires: boolean;
  /** The prefixes of the keys that go when it expires. */
  owns: string[];
}

async function onRedis(url: string, queue: string): Promise<Entry[]> {
  const [client, stem] = [new Redis(url), `notices:{${queue}}:`];
  const read = client.multi().zrange(`${stem}keys`, '0', '-1').hgetall(`${stem}heads`).hgetall(`${stem}values`);
  const replies = await read.zrange(`${stem}expiries`, '0', '-1').lrange(`${stem}orphans`, 0, -1).exec();
  client.disconnect();
  const [keys, heads, values, expiries, orphans] = replies!.map(([, reply]) => reply as any);
  const expiring = new Set(expiries);
  const entries = [...new Set([...keys, ...Object.keys(heads), ...Object.keys(values)])].map((key) => {
    const owns = heads[key]?.split('|').slice(3).join('|') || '[]';
    return { key, value: values[key] ?? '', expires: expiring.has(key), owns: JSON.parse(owns) };
  });
  return [...entries, { key: '', value: '', expires: true, owns: orphans }];
}

async function onPostgres(url: string, queue: string): Promise<Entry[]> {
  const client = new pg.Client(url);
  await client.connect();
  const sql = `SELECT key, value, expires IS NOT NULL AS expires, coalesce(owns, '{}') AS owns FROM notices.store WHERE queue = $1
    UNION ALL SELECT '', '', true, ARRAY[prefix] FROM notices.orphans WHERE queue = $1`;
  return (await client.query(sql, [`\t${queue}`]).finally(() => client.end())).rows;
}

/** What an entry owned and the server has yet to remove is given as owned by an entry with no key. */
export const entriesOf = (url: string, queue: string): Promise<Entry[]> => (url.startsWith('redis') ? onRedis : onPostgres)(url, queue);
