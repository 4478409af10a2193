import type { StandardSchemaV1 } from '@standard-schema/spec';

/** Names and their payloads. A part that is left out takes any name and payload. */
export interface TypeMap {
  channels?: object;
  queues?: object;
  /** What each queue's handler returns. */
  results?: object;
  /** The payload of each event that a flow can wait for. */
  events?: object;
}

// An untyped instance must be as easy to use from TypeScript as from JavaScript.
// oxlint-disable-next-line typescript/no-explicit-any
type Untyped = Record<string, any>;
type Part<M, K extends keyof TypeMap> = M extends Record<K, infer P> ? P : Untyped;

export type QueueName<M> = keyof Part<M, 'queues'> & string;
export type ChannelName<M> = keyof Part<M, 'channels'> & string;
export type QueuePayload<M, Q> = Part<M, 'queues'>[Q & keyof Part<M, 'queues'>];
export type QueueResult<M, Q> = Q extends keyof Part<M, 'results'> ? Part<M, 'results'>[Q] : unknown;
/** What a handler may return. One that postpones or rejects its message has no result. */
export type HandlerResult<M, Q> = QueueResult<M, Q> | void | PromiseLike<QueueResult<M, Q> | void>;
export type EventName<M> = keyof Part<M, 'events'> & string;
export type EventPayload<M, E> = Part<M, 'events'>[E & keyof Part<M, 'events'>];
export type ChannelPayload<M, C> = Part<M, 'channels'>[C & keyof Part<M, 'channels'>];
export type Pattern<M> = ChannelName<M> | `${string}${'*' | '#'}${string}`;

type Words<S> = S extends `${infer Head}.${infer Rest}` ? [Head, ...Words<Rest>] : [S];
type Tail<W> = W extends [unknown, ...infer Rest] ? Rest : never;
type Matches<P, W> = P extends ['#', ...infer Rest]
  ? Matches<Rest, W> | (W extends [] ? false : Matches<P, Tail<W>>)
  : [P, W] extends [[infer Wanted, ...infer Rest], [infer Word, ...infer Others]]
    ? Wanted extends '*' | Word
      ? Matches<Rest, Others>
      : false
    : [P, W] extends [[], []]
      ? true
      : false;
type Matching<P, C> = C extends string ? (true extends Matches<Words<P>, Words<C>> ? C : never) : never;

/** The payloads of all the channels that a pattern matches. */
export type PatternPayload<M, P> = ChannelPayload<M, string extends ChannelName<M> ? string : Matching<P, ChannelName<M>>>;

export interface Schemas {
  channels?: Record<string, StandardSchemaV1>;
  queues?: Record<string, StandardSchemaV1>;
}

/** The type map of what schemas accept (`input`) or produce (`output`). */
export type Inferred<S extends Schemas, Side extends 'input' | 'output'> = {
  [K in keyof S]: { [N in keyof S[K]]: S[K][N] extends StandardSchemaV1 ? NonNullable<S[K][N]['~standard']['types']>[Side] : never };
};
