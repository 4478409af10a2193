import type {
  AnyPattern,
  ChannelNotice,
  ChannelPayload,
  HandlerResult,
  KnownPattern,
  MatchedChannel,
  Mistake,
  QueueMessage,
  QueueName,
  TypeMap,
  WorkOptions,
} from '../index.js';
import { Subscribe, Work } from './decorators.js';

type Taking<Args extends unknown[], Result = unknown> = (...args: Args) => Result;

// A constraint on `Q` would add a second, misleading error about the method.
type KnownQueues<Q, Unknown extends string> = [Unknown] extends [never] ? Q | readonly Q[] : Mistake<`no queue is named ${Unknown}`>;

/** Why the method `F` cannot handle each of the queues `Q`, or `never`. */
type WorkProblem<In, Out, Q, F> =
  Q extends QueueName<Out>
    ? F extends Taking<[QueueMessage<Out, Q, In>]>
      ? F extends Taking<never, HandlerResult<Out, Q>>
        ? never
        : `this method does not return the result of queue ${Q}`
      : `this method does not take the message of queue ${Q}`
    : never;

type SubscribeProblem<M, C, F> = C extends string
  ? F extends Taking<[ChannelPayload<M, C>, ChannelNotice<M, C>]>
    ? never
    : `this method does not take the payload and notice of channel ${C}`
  : never;

type Descriptor<F, Problem extends string> = [Problem] extends [never] ? TypedPropertyDescriptor<F> : Mistake<Problem>;

export interface TypedDecorators<In extends TypeMap, Out extends TypeMap = In> {
  Work: <Q extends QueueName<Out> | (string & {})>(
    queue: KnownQueues<Q, Exclude<Q, QueueName<Out>>>,
    options?: WorkOptions,
  ) => <F>(prototype: object, method: string | symbol, descriptor: Descriptor<F, WorkProblem<In, Out, Q, F>>) => void;
  Subscribe: <P extends AnyPattern<Out>>(
    pattern: KnownPattern<Out, P>,
  ) => <F>(prototype: object, method: string | symbol, descriptor: Descriptor<F, SubscribeProblem<Out, MatchedChannel<Out, P>, F>>) => void;
}

/** `Work` and `Subscribe`, with their names and methods checked against a type map. `In` and `Out` are as in `Notices`. */
export function typedDecorators<In extends TypeMap, Out extends TypeMap = In>(): TypedDecorators<In, Out> {
  return { Work, Subscribe } as unknown as TypedDecorators<In, Out>;
}
