import type { Connection, Consumer, Pipe } from '../pipe/index.js';

/** `target` with some members replaced. Its other methods still run on `target`, so private fields work. */
function override<T extends object>(target: T, members: Partial<T>): T {
  return new Proxy(target, {
    get(_, name) {
      const member: unknown = Reflect.get(name in members ? members : target, name);
      return typeof member === 'function' ? (member.bind(target) as unknown) : member;
    },
  });
}

/** The same pipe, with some members of each connection replaced. */
export function withConnections(pipe: Pipe, replace: (connection: Connection) => Partial<Connection>): Pipe {
  const open: Pipe['open'] = (host) => {
    const connection = pipe.open(host);
    return override(connection, replace(connection));
  };
  return { traits: pipe.traits, local: pipe.local, open };
}

/** The same pipe, with some members of each consumer replaced. */
export const withConsumers = (pipe: Pipe, replace: (consumer: Consumer, queue: string) => Partial<Consumer>): Pipe =>
  withConnections(pipe, (connection) => ({
    consume(queue, options) {
      const consumer = connection.consume(queue, options);
      return override(consumer, replace(consumer, queue));
    },
  }));
