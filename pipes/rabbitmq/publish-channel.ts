import type { ConfirmChannel, Message } from 'amqplib';
import { NoticesError, reasonOf } from '../../lib/pipe/index.js';
import { ACCESS_REFUSED, brokerReason, translateError, replyCode } from './errors.js';
import { COPY_BYTES, sizeOf, slimmed, withShortErrors } from './frames.js';
import { hasOnlyStamp, type Properties } from './wire.js';

export interface Publishing {
  exchange: string;
  routingKey: string;
  body: Buffer;
  properties: Properties;
  /** It holds another program's properties, which may be more than we can encode. */
  copy: boolean;
}

/** `returned`: no queue took it. `nacked`: a queue refused it. */
export type PublishFailure = 'returned' | 'nacked' | NoticesError;

const keyOf = (routingKey: string, { messageId }: { messageId?: unknown }): string => `${routingKey}\n${String(messageId)}`;

/** One channel with confirms. */
export class PublishChannel {
  open = true;
  /** What the broker closed the channel with. */
  error: Error | undefined;
  readonly #channel: ConfirmChannel;
  /** For each returned message, how many had been published by then. A later one with its id is another try. */
  readonly #returned = new Map<string, number>();
  readonly #frameMax: number;
  #published = 0;
  #answered = 0;

  constructor(channel: ConfirmChannel, frameMax: number, onClose: (channel: PublishChannel) => void) {
    this.#frameMax = frameMax;
    this.#channel = channel;
    channel.on('error', (error) => (this.error = error));
    channel.on('return', ({ fields, properties }: Message) => this.#returned.set(keyOf(fields.routingKey, properties), this.#published));
    // Before amqplib's own listener, so that the confirms which it fails can see that the channel is closed.
    channel.prependListener('close', () => {
      this.open = false;
      onClose(this);
    });
  }

  /** A copy that cannot be sent whole is tried twice more, each time with less. */
  publish(item: Publishing, done: (failure: PublishFailure | undefined) => void, tries = 0): void {
    if (!this.open) return done(new NoticesError('UNAVAILABLE', 'The channel to RabbitMQ was closed.'));
    const position = this.#published + 1;
    try {
      if (!hasOnlyStamp(item.properties.headers)) this.#assertFits(item);
      this.#channel.publish(item.exchange, item.routingKey, item.body, item.properties, (error) =>
        done(this.#answer(item, position, error)),
      );
      this.#published++;
    } catch (thrown) {
      if ((thrown as Error).name === 'IllegalOperationError') return done(translateError(thrown));
      if (item.copy && tries < 2) {
        const properties = tries === 0 ? withShortErrors(item.properties) : slimmed(item.properties, this.#frameMax);
        return this.publish({ ...item, properties }, done, tries + 1);
      }
      const message = `AMQP cannot carry the message's headers or properties (${reasonOf(thrown)}). Shorten them.`;
      done(new NoticesError('TOO_LARGE', message, { cause: thrown }));
    }
  }

  #assertFits({ properties, copy }: Publishing): void {
    const [size, most] = [sizeOf(properties), this.#frameMax - (copy ? 0 : COPY_BYTES)];
    if (size > most) throw new RangeError(`they take about ${size} bytes, and a frameMax of ${this.#frameMax} leaves room for ${most}`);
  }

  #answer(item: Publishing, position: number, error: unknown): PublishFailure | undefined {
    const returned = this.#returned.size > 0 && position <= (this.#returned.get(keyOf(item.routingKey, item.properties)) ?? 0);
    if (++this.#answered === this.#published && this.#returned.size > 0) this.#returned.clear();
    if (returned) return 'returned';
    if (!error) return undefined;
    return this.open ? 'nacked' : this.#lost(item, error);
  }

  #lost({ body }: Publishing, error: unknown): NoticesError {
    const reason = brokerReason(this.error ?? error);
    const limit = Number(/larger than (?:configured )?max size (\d+)/.exec(reason)?.[1]);
    const sizes = `The message takes ${body.length} bytes, and this RabbitMQ allows ${limit}`;
    if (body.length > limit) return new NoticesError('TOO_LARGE', `${sizes}. Raise its max_message_size.`);
    // Another message was too large and closed the channel. This one only needs another try.
    if (limit >= 0) return new NoticesError('UNAVAILABLE', `RabbitMQ closed the channel (${reason}).`, { mayBeStored: true });
    return translateError(this.error ?? error, replyCode(this.error) !== ACCESS_REFUSED || reason.includes('topic'));
  }
}
