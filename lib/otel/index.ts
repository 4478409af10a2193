import { context, propagation, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import type { Attributes, Context, Link, MeterProvider, Span, TextMapGetter, TextMapPropagator, TracerProvider } from '@opentelemetry/api';
import type { Message, Middleware, MiddlewareContext, Notice, Sending } from '../index.js';
import { callable, checkOptions, isError, NoticesError, reasonOf, record, text, type Headers } from '../pipe/index.js';
import { instrumentsOf } from './instruments.js';

export interface TelemetryOptions {
  /** The value of `messaging.system`, by default `rabbitmq`, `aws_sqs` or `aws.sns` on those brokers, and `notices` on others. */
  system?: string | undefined;
  /** Maps names that hold ids to a few templates, such as `user.{id}`, for span names and metrics. */
  template?: ((name: string) => string | undefined) | undefined;
  /** Makes the spans. Default: the global one. */
  tracerProvider?: TracerProvider | undefined;
  /** Makes the metrics. Default: the global one. */
  meterProvider?: MeterProvider | undefined;
  /** Carries the trace in a message's headers. Default: the global one. */
  propagator?: Pick<TextMapPropagator, 'inject' | 'extract'> | undefined;
}

const OPTIONS = { system: text, template: callable, tracerProvider: record, meterProvider: record, propagator: record };
const SCOPE = 'notices';
const ROUTING_KEY = 'messaging.rabbitmq.destination.routing_key';

/** The values that the conventions require, by the broker's name. They list none for the other brokers. */
const SYSTEMS = new Map([
  ['RabbitMQ', { queue: 'rabbitmq', channel: 'rabbitmq' }],
  ['SQS', { queue: 'aws_sqs', channel: 'aws.sns' }],
]);

// Propagators expect text, and a header may be a number or a boolean.
const headerGetter: TextMapGetter<Headers> = {
  keys: (headers) => Object.keys(headers),
  get: (headers, key) => (typeof headers[key] === 'string' ? headers[key] : undefined),
};

interface Operation {
  span: Span;
  /** The parent context, with the span active. */
  inside: Context;
  /** Those of the span's attributes that have few enough values for metrics. */
  labels: Attributes;
}

/** Middleware that reports spans and metrics by OpenTelemetry's messaging conventions, with trace context carried in headers. */
export function telemetry(options?: TelemetryOptions): Middleware {
  checkOptions(options, OPTIONS, 'telemetry');
  const { system, template, tracerProvider = trace, meterProvider, propagator = propagation } = options ?? {};
  const tracer = tracerProvider.getTracer(SCOPE);
  const instruments = instrumentsOf(meterProvider, SCOPE);
  const extract = (base: Context, headers: Headers = {}): Context => propagator.extract(base, headers, headerGetter);

  function brokerOf({ broker, server }: MiddlewareContext, kind: 'queue' | 'channel'): Attributes {
    const { address, port } = server() ?? {};
    return {
      'messaging.system': system ?? SYSTEMS.get(broker() ?? '')?.[kind] ?? SCOPE,
      ...(address && { 'server.address': address }),
      ...(port && { 'server.port': port }),
    };
  }

  function start(
    brokerLabels: Attributes,
    name: 'queue' | 'publish' | 'process',
    destination: string | undefined,
    parent: Context,
    attributes: Attributes,
    links?: Link[],
  ): Operation {
    const general = destination === undefined ? undefined : template?.(destination);
    const labels: Attributes = {
      ...brokerLabels,
      'messaging.operation.name': name,
      'messaging.operation.type': name === 'process' ? 'process' : 'send',
      ...(general ? { 'messaging.destination.template': general } : destination && { 'messaging.destination.name': destination }),
    };
    const span = tracer.startSpan(
      destination ? `${name} ${general ?? destination}` : name,
      {
        kind: name === 'process' ? SpanKind.CONSUMER : SpanKind.PRODUCER,
        attributes: { ...labels, 'messaging.destination.name': destination, ...attributes },
        links,
      },
      parent,
    );
    return { span, inside: trace.setSpan(parent, span), labels };
  }

  function linkTo(origin: Context, attributes?: Attributes): Link[] {
    const spanContext = trace.getSpanContext(origin);
    return spanContext ? [{ context: spanContext, attributes }] : [];
  }

  function consume(operation: Operation, count: number, signals: AbortSignal[], run: () => Promise<unknown>): Promise<unknown> {
    instruments().consumed.add(count, operation.labels);
    return observe(operation, signals, run, (seconds, labels) => instruments().processDuration.record(seconds, labels));
  }

  return {
    send: (next, instance) => (sending: Sending) => {
      const kind = sending.kind === 'queue' ? 'queue' : 'channel';
      // A forwarded message continues its own trace, unless the caller is inside another.
      const active = context.active();
      const operation = start(
        brokerOf(instance, kind),
        sending.kind,
        sending.name,
        trace.getSpan(active) ? active : extract(active, sending.headers),
        {},
      );
      const headers = { ...sending.headers };
      propagator.inject(operation.inside, headers, { set: (carrier: typeof headers, key, value) => void (carrier[key] = value) });
      let reachedBroker = true;
      const run = async (): Promise<string | undefined> => {
        try {
          const id = await next({ ...sending, headers });
          if (id) operation.span.setAttribute('messaging.message.id', id);
          return id;
        } catch (thrown) {
          reachedBroker = mayHaveReachedBroker(thrown);
          throw thrown;
        } finally {
          // An instance's first sends start before the pipe for its URL has loaded, when the broker is not yet known.
          Object.assign(operation.labels, brokerOf(instance, kind));
          const route = kind === 'queue' ? { [ROUTING_KEY]: instance.routingKey(sending.name) } : describeChannel(instance, sending.name);
          operation.span.setAttributes({ ...operation.labels, ...route });
        }
      };
      return observe(operation, [], run, (seconds, labels) => {
        if (reachedBroker) instruments().sent.add(1, labels);
        instruments().sendDuration.record(seconds, labels);
      });
    },

    // These start from the root: the context in which a worker was created has nothing to do with its messages.
    handle: (next, instance) => (message: Message) => {
      const origin = extract(ROOT_CONTEXT, message.headers);
      const operation = start(brokerOf(instance, 'queue'), 'process', message.queue, origin, describe(instance, message), linkTo(origin));
      return consume(operation, 1, [message.signal], () => next(message));
    },

    handleBatch: (next, instance) => (messages: Message[]) => {
      const queues = new Set(messages.map((message) => message.queue));
      const links = messages.flatMap((message) => linkTo(extract(ROOT_CONTEXT, message.headers), describe(instance, message)));
      const attributes = { 'messaging.batch.message_count': messages.length };
      const operation = start(
        brokerOf(instance, 'queue'),
        'process',
        queues.size === 1 ? messages[0]!.queue : undefined,
        ROOT_CONTEXT,
        attributes,
        links,
      );
      return consume(
        operation,
        messages.length,
        messages.map((message) => message.signal),
        () => next(messages),
      );
    },

    hear: (next, instance) => (notice: Notice) => {
      const origin = extract(ROOT_CONTEXT, notice.headers);
      const attributes = describeChannel(instance, notice.channel);
      const operation = start(brokerOf(instance, 'channel'), 'process', notice.channel, origin, attributes, linkTo(origin));
      return consume(operation, 1, [], () => next(notice));
    },
  };
}

/** The conventions forbid counting a message that was made but never sent, such as an invalid one, or one that waited out an outage. */
const mayHaveReachedBroker = (thrown: unknown): boolean =>
  thrown instanceof NoticesError && (thrown.mayBeStored === true || thrown.code === 'QUEUE_FULL' || thrown.code === 'REFUSED');

const describeChannel = ({ routingKey }: MiddlewareContext, channel: string): Attributes =>
  routingKey(channel) === undefined ? {} : { [ROUTING_KEY]: channel };

const describe = ({ routingKey }: MiddlewareContext, message: Message): Attributes => ({
  'messaging.message.id': message.id,
  'messaging.notices.message.attempt': message.attempt,
  // Another program's message may have come by any key, or by none.
  ...(routingKey(message.queue) !== undefined && { [ROUTING_KEY]: message.raw?.fields.routingKey || undefined }),
});

/** Runs the operation inside its span. The span also ends when a signal aborts, since a stuck handler may never return. */
async function observe<T>(
  { span, inside, labels }: Operation,
  signals: AbortSignal[],
  run: () => Promise<T>,
  measure: (seconds: number, labels: Attributes) => void,
): Promise<T> {
  const startedAt = performance.now();
  let ended = false;

  function end(failure?: { thrown: unknown }): void {
    if (ended) return;
    ended = true;
    for (const signal of signals) signal.removeEventListener('abort', onAbort);
    const outcome = failure && markFailed(span, failure.thrown);
    span.end();
    measure((performance.now() - startedAt) / 1000, { ...labels, ...outcome });
  }
  function onAbort(this: AbortSignal): void {
    end({ thrown: this.reason });
  }

  for (const signal of signals) signal.addEventListener('abort', onAbort);
  try {
    const result = await context.with(inside, run);
    end();
    return result;
  } catch (thrown) {
    end({ thrown });
    throw thrown;
  }
}

function markFailed(span: Span, thrown: unknown): Attributes {
  const message = reasonOf(thrown);
  const outcome = { 'error.type': thrown instanceof NoticesError ? thrown.code : isError(thrown) ? thrown.name : '_OTHER' };
  span.setAttributes(outcome).setStatus({ code: SpanStatusCode.ERROR, message });
  span.recordException(isError(thrown) ? thrown : message);
  return outcome;
}
