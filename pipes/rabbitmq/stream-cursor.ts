import type { Message } from 'amqplib';

const offsetOf = ({ properties }: Message): number => properties.headers?.['x-stream-offset'] as number;

/** A worker's place in a stream. The broker keeps none, and takes nothing back, so each new consumer must say where to start. */
export class StreamCursor {
  /** `undefined` until the first message, when the user's `consume` option decides. */
  next: number | undefined;
  readonly #unsettled = new Set<number>();

  received(message: Message): void {
    this.#unsettled.add(offsetOf(message));
    this.next = offsetOf(message) + 1;
  }

  settled(message: Message): void {
    this.#unsettled.delete(offsetOf(message));
  }

  /** Goes back to the oldest that is unsettled. */
  rewind(): void {
    this.next = this.#unsettled.values().next().value ?? this.next;
    this.#unsettled.clear();
  }
}
