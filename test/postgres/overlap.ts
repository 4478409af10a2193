import pg from 'pg';

/** The most queries that any one `pg` client had been given and had not answered, while `action` ran. */
export async function mostQueriesAtOnce(action: () => Promise<unknown>): Promise<number> {
  const { prototype } = pg.Client;
  const query = Reflect.get(prototype, 'query') as (...args: unknown[]) => unknown;
  const open = new Map<object, number>();
  let most = 0;
  prototype.query = function (this: pg.Client, ...args: any[]) {
    open.set(this, (open.get(this) ?? 0) + 1);
    most = Math.max(most, open.get(this)!);
    const answered = (): void => void open.set(this, open.get(this)! - 1);
    if (typeof args.at(-1) !== 'function') return (query.apply(this, args) as Promise<unknown>).finally(answered);
    return query.call(this, ...args.slice(0, -1), (...result: unknown[]) => (answered(), args.at(-1)(...result)));
  } as never;
  await action().finally(() => (prototype.query = query as never));
  return most;
}
