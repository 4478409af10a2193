import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Mistake } from './mistake.js';
import type { Plain } from './plain.js';

/** Names and their payloads. A part that is left out takes any name and payload. */
export interface TypeMap {
  channels?: object;
  queues?: object;
  /** What each queue's handler returns. */
  results?: object;
  /** What each queue's handler gives to `message.progress`. */
  progress?: object;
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
type DeclaredResult<M, Q> = Q extends keyof Part<M, 'results'> ? Part<M, 'results'>[Q] : unknown;
/** A result as its reader gets it. */
export type QueueResult<M, Q> = Plain<DeclaredResult<M, Q>>;
export type QueueProgress<M, Q> = Q extends keyof Part<M, 'progress'> ? Part<M, 'progress'>[Q] : Untyped[string];

declare const settled: unique symbol;
/** What `reject`, `postpone` and `requeue` resolve with. It is `undefined`, marked so that a handler may return it in place of a result. */
export type Settled = void & { readonly [settled]: true };
export type ResultOrSettled<R> = R | Settled | PromiseLike<R | Settled>;
type OrSettled<R> = undefined extends R ? ResultOrSettled<R | void> : ResultOrSettled<R>;
/** What a handler may return. */
export type HandlerResult<M, Q> = M extends { results: object } ? OrSettled<DeclaredResult<M, Q>> : unknown;
export type EventName<M> = keyof Part<M, 'events'> & string;
export type EventPayload<M, E> = Part<M, 'events'>[E & keyof Part<M, 'events'>];
export type ChannelPayload<M, C> = Part<M, 'channels'>[C & keyof Part<M, 'channels'>];
type Wildcard = `${string}${'*' | '#'}${string}`;
export type Pattern<M> = ChannelName<M> | Wildcard;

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

/** The channels that a pattern matches. One that is built at run time may match any. */
export type MatchedChannel<M, P> =
  string extends ChannelName<M>
    ? string
    : P extends ChannelName<M>
      ? P
      : P extends Wildcard
        ? OrAll<Matching<P, ChannelName<M>>, {} extends Record<P, true> ? ChannelName<M> : never>
        : never;
type OrAll<Matched, All> = [Matched] extends [never] ? All : Matched;

/** The payloads of all the channels that a pattern matches. */
export type PatternPayload<M, P> = ChannelPayload<M, MatchedChannel<M, P>>;

/** Any string, though an editor still offers the channels. */
export type AnyPattern<M> = ChannelName<M> | (string & {});
/** `P`, if it matches a channel. The first half lets a caller's own type parameter through. */
export type KnownPattern<M, P extends string> =
  | (P & ChannelName<M>)
  | ([MatchedChannel<M, P>] extends [never] ? Mistake<`no channel matches ${P}`> : P);

type Misfit<M, C, Q> = C extends string ? ([ChannelPayload<M, C>] extends [QueuePayload<M, Q>] ? never : C) : never;
type UnlessMisfit<C extends string, Q extends string> = [C] extends [never]
  ? Q
  : Mistake<`the payload of channel ${C} does not fit queue ${Q}`>;
/** `Q`, if it takes the payload of every channel that `P` matches. */
export type BindableQueue<M, P, Q extends string> = string extends ChannelName<M> ? Q : UnlessMisfit<Misfit<M, MatchedChannel<M, P>, Q>, Q>;

export interface Schemas {
  channels?: Record<string, StandardSchemaV1>;
  queues?: Record<string, StandardSchemaV1>;
}

/** The type map of what schemas accept (`input`) or produce (`output`), joined with `M`. A result that `M` leaves out is `unknown`. */
export type Inferred<S extends Schemas, Side extends 'input' | 'output', M extends TypeMap = {}> = {
  [K in keyof S]: { [N in keyof S[K]]: S[K][N] extends StandardSchemaV1 ? NonNullable<S[K][N]['~standard']['types']>[Side] : never };
} & M &
  (S extends { queues: object } ? { results: {} } : unknown);
