import { isRecord, NoticesError, type Connection, type Consumer, type Pipe } from '../pipe/index.js';

/** Wraps a pipe so that its one connection can end as a killed process's does, with nothing settled or handed back. */
export function killablePipe(pipe: Pipe): { pipe: Pipe; kill(): Promise<void> } {
  let connection: Connection;
  let dying: Promise<void> | undefined;

  function guard<T extends object>(target: T): T {
    return new Proxy(target, {
      get(_, name) {
        const member: unknown = Reflect.get(target, name);
        if (typeof member !== 'function') return isRecord(member) ? guard(member) : member;
        return (...args: unknown[]): unknown => {
          if (name === 'consume') return guard(member.apply(target, args) as Consumer);
          if (!dying) return member.apply(target, args);
          return name === 'close' || name === 'resize'
            ? dying
            : Promise.reject(new NoticesError('CLOSED', 'The test killed this connection.'));
        };
      },
    });
  }

  return {
    pipe: { traits: pipe.traits, local: pipe.local, open: (host) => guard((connection = pipe.open(host))) },
    kill: () => (dying ??= connection.close(AbortSignal.abort())),
  };
}
