import type { Middleware, Sending } from '../../api/running.js';
import type { PayloadCodec } from '../../message/codec.js';
import { PatternIndex, pattern as checkPattern, queueName, type Content } from '../../pipe/index.js';
import { transaction as checkTransaction } from '../../send/options.js';

interface Entry {
  kind: Sending['kind'];
  name: string;
  /** Encoded, so that neither the sender nor a reader can change it. */
  content: Content;
  options: Record<string, unknown>;
  transaction: object | undefined;
}

/** Options are plain data. `structuredClone` would make objects of another realm in Jest, where they are then not strictly equal. */
function copy<T>(value: T): T {
  if (Array.isArray(value)) return value.map(copy) as T;
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value;
  return Object.fromEntries(Object.entries(value).flatMap(([name, item]) => (item === undefined ? [] : [[name, copy(item)]]))) as T;
}

/** Keeps the sends of one instance, in the order of their calls, and passes them on without their `transaction`. */
export class SendLog {
  readonly #codec: PayloadCodec;
  readonly #entries = new Set<Entry>();

  constructor(codec: PayloadCodec) {
    this.#codec = codec;
  }

  readonly middleware: Middleware = {
    send:
      (next) =>
      async ({ transaction, ...sending }) => {
        if (transaction !== undefined) checkTransaction(transaction, 'transaction');
        const sent = next(sending);
        const entry = this.#add(sending, transaction);
        try {
          return await sent;
        } catch (thrown) {
          this.#entries.delete(entry!);
          throw thrown;
        }
      },
  };

  sent(queue: string): object[] {
    queueName(queue, 'The queue name');
    return [...this.#entries].filter(({ kind, name }) => kind === 'queue' && name === queue).map((entry) => this.#read(entry));
  }

  published(pattern: string): object[] {
    checkPattern(pattern, 'The pattern');
    const index = new PatternIndex<true>();
    index.add(pattern, true);
    const found = [...this.#entries].filter(({ kind, name }) => kind === 'publish' && [...index.match(name)].length > 0);
    return found.map((entry) => ({ channel: entry.name, ...this.#read(entry) }));
  }

  #add({ kind, name, payload, headers = {}, ...rest }: Sending, transaction: object | undefined): Entry | undefined {
    try {
      const content: Content = { contentType: '', body: '', headers: undefined };
      this.#codec.encode(payload, content);
      const options = copy({ ...rest, headers: Object.keys(headers).length > 0 ? headers : undefined });
      const entry = { kind, name, content, options, transaction };
      this.#entries.add(entry);
      return entry;
    } catch {
      // The send itself fails, and says why.
      return undefined;
    }
  }

  #read({ content, options, transaction }: Entry): object {
    return { payload: this.#codec.decode(content), ...copy(options), ...(transaction && { transaction }) };
  }
}
