import { context, metrics, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { CompositePropagator, W3CBaggagePropagator, W3CTraceContextPropagator } from '@opentelemetry/core';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import pg from 'pg';
import { telemetry } from '../../lib/otel/index.js';
import { NoticesError, queueFull } from '../../lib/pipe/index.js';
import { withConnections } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { RabbitMQPipe } from '../../pipes/rabbitmq/index.js';
import { RedisPipe } from '../../pipes/redis/index.js';
import { SqsPipe } from '../../pipes/sqs/index.js';
import { useRedis } from '../servers/redis.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { startSqs } from '../servers/sqs.js';
import { eventually, failure, Log, thrownBy, useInstances } from '../support/instances.js';
import { killPrograms, runModule } from '../support/programs.js';

class OnDemandReader extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

describe('notices/otel', () => {
  const openPlain = useInstances();
  let exporter: InMemorySpanExporter;
  let reader: MetricReader;
  let meterProvider: MeterProvider;
  let pipe: MemoryPipe;

  beforeEach(() => {
    [exporter, reader, pipe] = [new InMemorySpanExporter(), new OnDemandReader(), new MemoryPipe()];
    meterProvider = new MeterProvider({ readers: [reader] });
    trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    propagation.setGlobalPropagator(
      new CompositePropagator({ propagators: [new W3CTraceContextPropagator(), new W3CBaggagePropagator()] }),
    );
  });
  afterEach(() => [trace, context, propagation, metrics].forEach((api) => api.disable()));

  function open(options = {}, url?: string) {
    const notices = openPlain(url ? { url } : { pipe });
    notices.use(telemetry({ meterProvider, ...options }));
    return notices;
  }

  const spans = (name: string, count = 1) =>
    eventually(() => {
      const found = exporter.getFinishedSpans().filter((span) => span.name === name);
      expect(found, name).to.have.length(count);
      return found;
    });
  const span = async (name: string) => (await spans(name))[0]!;
  const idOf = (of) => of.spanContext().spanId;

  async function points(name: string) {
    const metric = (await reader.collect()).resourceMetrics.scopeMetrics[0]!.metrics.find(({ descriptor }) => descriptor.name === name)!;
    return metric.dataPoints.map(({ attributes, value }: any) => [attributes, value.count ?? value]);
  }

  it('continues one trace through a request, a gather, its child and the waking of its parent', async () => {
    const notices = open();
    notices.work('prices', () => 5);
    notices.work('parts', () => notices.request('prices', 1));
    notices.work('orders', (message) => message.gather('parts', [{ queue: 'parts', payload: 1, delayMs: 50 }]));
    expect(await notices.request('orders', 1)).to.deep.equal([5]);
    const [first, woken] = await spans('process orders', 2);
    const chain = [await span('queue orders'), first!];
    for (const name of ['queue parts', 'process parts', 'queue prices', 'process prices']) chain.push(await span(name));
    expect([...chain.slice(1), woken!].map((each) => each.parentSpanContext!.spanId)).to.deep.equal(
      [...chain.slice(0, -1), chain[0]].map(idOf),
    );
    expect(exporter.getFinishedSpans()).to.have.length(7);
  });

  for (const [name, system, expected] of [
    ['RabbitMQ', undefined, ['rabbitmq', 'rabbitmq']],
    ['SQS', undefined, ['aws_sqs', 'aws.sns']],
    ['SQS', 'mine', ['mine', 'mine']],
  ] as const) {
    it(`gives messaging.system as ${expected.join(' and ')} for the queues and channels of ${name}`, async () => {
      Object.assign(pipe.traits, { name });
      const notices = open({ system });
      notices.work('jobs', () => {});
      await notices.subscribe('news', () => {});
      await Promise.all([notices.queue('jobs', 1), notices.publish('news', 1)]);
      const found = await Promise.all(['queue jobs', 'publish news', 'process jobs', 'process news'].map(span));
      expect(found.map(({ attributes }) => attributes['messaging.system'])).to.deep.equal([...expected, ...expected]);
    });
  }

  it("names the broker on a send that starts before a URL's pipe has loaded", async () => {
    const server = await startSqs();
    const notices = open({}, server.url);
    await notices.queue('jobs', 1).finally(() => notices.close().finally(() => server.stop()));
    const [[labels]] = await points('messaging.client.sent.messages');
    expect([(await span('queue jobs')).attributes['messaging.system'], labels['messaging.system']]).to.deep.equal(['aws_sqs', 'aws_sqs']);
  });

  it("joins the caller, the send and the handler in one trace, with the caller's baggage", async () => {
    const [producer, consumer] = [open({ system: 'redis' }), open({ system: 'redis' })];
    const seen = new Log();
    consumer.work('invoices', () => seen.add([idOf(trace.getActiveSpan()), propagation.getActiveBaggage()?.getEntry('tenant')?.value]));
    const request = trace.getTracer('test').startSpan('request');
    const caller = propagation.setBaggage(
      trace.setSpan(context.active(), request),
      propagation.createBaggage({ tenant: { value: 'acme' } }),
    );
    const id = await context.with(caller, () => producer.queue('invoices', { card: 'secret' }));

    const [sent, handled] = [await span('queue invoices'), await span('process invoices')];
    const common = { 'messaging.system': 'redis', 'messaging.destination.name': 'invoices', 'messaging.message.id': id };
    expect([sent.kind, sent.parentSpanContext?.spanId]).to.deep.equal([SpanKind.PRODUCER, idOf(request)]);
    expect(sent.attributes).to.deep.equal({ ...common, 'messaging.operation.name': 'queue', 'messaging.operation.type': 'send' });
    expect([handled.kind, handled.parentSpanContext?.spanId, handled.links[0]!.context.spanId]).to.deep.equal([
      SpanKind.CONSUMER,
      idOf(sent),
      idOf(sent),
    ]);
    expect(handled.attributes).to.deep.equal({
      ...common,
      'messaging.operation.name': 'process',
      'messaging.operation.type': 'process',
      'messaging.notices.message.attempt': 1,
    });
    expect(seen.items).to.deep.equal([[idOf(handled), 'acme']]);
  });

  it('gives each subscriber and each bound copy a span under the publish', async () => {
    const notices = open();
    await Promise.all([notices.subscribe('order.*', () => {}), notices.subscribe('#', () => {}), notices.bind('order.*', 'audit')]);
    notices.work('audit', () => {});
    await notices.publish('order.paid', 1);
    const children = [...(await spans('process order.paid', 2)), await span('process audit')];
    const parent = idOf(await span('publish order.paid'));
    expect(children.map((child) => child.parentSpanContext?.spanId)).to.deep.equal([parent, parent, parent]);
  });

  it('links a batch to each of its messages', async () => {
    const notices = open();
    const ids = await notices.queueMany('rows', [1, 2, 3]);
    notices.workBatch('rows', () => {}, { size: 3, waitMs: 10_000 });
    const batch = await span('process rows');
    expect([batch.attributes['messaging.batch.message_count'], batch.parentSpanContext]).to.deep.equal([3, undefined]);
    expect(batch.links.map((link) => link.context.spanId)).to.have.members((await spans('queue rows', 3)).map(idOf));
    expect(batch.links.map((link) => link.attributes!['messaging.message.id'])).to.deep.equal(ids);
    expect((await points('messaging.client.consumed.messages'))[0]![1]).to.equal(3);
  });

  it('marks failed sends and attempts, and counts them apart', async () => {
    const notices = open();
    await failure(notices.queue('jobs', undefined), 'INVALID_PAYLOAD');
    await notices.queue('jobs', 1);
    notices.work('jobs', ({ attempt }) => (attempt === 1 ? Promise.reject(new RangeError('too far')) : undefined), { backoffMs: 0 });
    const [failed, passed] = await spans('process jobs', 2);
    expect([failed!.status, failed!.events[0]!.name]).to.deep.equal([{ code: SpanStatusCode.ERROR, message: 'too far' }, 'exception']);
    expect([passed!.status.code, passed!.attributes['messaging.notices.message.attempt']]).to.deep.equal([SpanStatusCode.UNSET, 2]);

    const labels = (name, type) => ({
      'messaging.system': 'notices',
      'messaging.operation.name': name,
      'messaging.operation.type': type,
      'messaging.destination.name': 'jobs',
    });
    const [send, process] = [labels('queue', 'send'), labels('process', 'process')];
    expect(await points('messaging.client.sent.messages')).to.deep.equal([[send, 1]]);
    expect(await points('messaging.client.operation.duration')).to.have.deep.members([
      [send, 1],
      [{ ...send, 'error.type': 'INVALID_PAYLOAD' }, 1],
    ]);
    expect(await points('messaging.client.consumed.messages')).to.deep.equal([[process, 2]]);
    expect(await points('messaging.process.duration')).to.have.deep.members([
      [process, 1],
      [{ ...process, 'error.type': 'RangeError' }, 1],
    ]);
  });

  it('counts a failed send only if it reached the broker, or may have', async () => {
    const errors = {
      full: queueFull('full'),
      denied: new NoticesError('REFUSED', 'no access'),
      unanswered: new NoticesError('UNAVAILABLE', 'no answer', { mayBeStored: true }),
      away: new NoticesError('UNAVAILABLE', 'no connection'),
    };
    const failing = withConnections(pipe, () => ({ send: ([item]) => Promise.reject(errors[item!.queue!]) }));
    const notices = openPlain({ pipe: { ...failing, local: undefined }, sendTimeoutMs: 100, maxMessageBytes: 100 });
    notices.use(telemetry({ meterProvider }));
    await Promise.allSettled([...Object.keys(errors).map((queue) => notices.queue(queue, 1)), notices.queue('large', 'x'.repeat(200))]);
    const queuesIn = async (metric) => (await points(metric)).map(([labels]) => labels['messaging.destination.name']);
    expect(await queuesIn('messaging.client.sent.messages')).to.have.members(['full', 'denied', 'unanswered']);
    expect(await queuesIn('messaging.client.operation.duration')).to.have.members([...Object.keys(errors), 'large']);
  });

  it('ends the span of a handler that never returns', async () => {
    const notices = open();
    notices.work('jobs', () => new Promise(() => {}), { timeoutMs: 20, attempts: 1 });
    await notices.queue('jobs', 1);
    expect((await span('process jobs')).attributes['error.type']).to.equal('TIMED_OUT');
  });

  it("starts a new trace for a message with no usable context, whatever the worker's own", async () => {
    const consumer = open();
    trace.getTracer('test').startActiveSpan('start-up', () => consumer.work('jobs', () => {}));
    for (const headers of [undefined, { traceparent: 'garbage' }, { traceparent: 5, baggage: true }]) {
      await openPlain({ pipe }).queue('jobs', 1, { headers: headers as never });
    }
    for (const handled of await spans('process jobs', 3)) {
      expect([handled.parentSpanContext, handled.status.code]).to.deep.equal([undefined, SpanStatusCode.UNSET]);
    }
  });

  it('continues the trace of forwarded headers', async () => {
    const notices = open();
    await notices.queue('first', 1);
    await notices.queue('second', 1, { headers: (await notices.dequeue('first'))!.headers });
    expect((await span('queue second')).parentSpanContext?.spanId).to.equal(idOf(await span('queue first')));
  });

  it('keeps ids out of span names and metrics with a template', async () => {
    const notices = open({ template: (name) => name.replace(/\d+/, '{id}') });
    await Promise.all([notices.publish('user.1', 0), notices.publish('user.2', 0)]);
    expect((await spans('publish user.{id}', 2)).map((each) => each.attributes['messaging.destination.name'])).to.deep.equal([
      'user.1',
      'user.2',
    ]);
    const series = await points('messaging.client.sent.messages');
    expect(series.map(([labels, count]) => [labels['messaging.destination.template'], count])).to.deep.equal([['user.{id}', 2]]);
  });

  it('reports metrics to an SDK that starts after it', async () => {
    const notices = open({ meterProvider: undefined });
    await notices.queue('jobs', 'before');
    metrics.setGlobalMeterProvider(meterProvider);
    await notices.queue('jobs', 'after');
    expect((await points('messaging.client.sent.messages')).map(([, count]) => count)).to.deep.equal([1]);
  });

  it('adds no header without an SDK, and refuses an unknown option', async () => {
    trace.disable();
    propagation.disable();
    const notices = open();
    await notices.queue('jobs', 1, { headers: { own: 1 } });
    expect((await notices.dequeue('jobs'))!.headers).to.deep.equal({ own: 1 });
    expect(thrownBy(() => telemetry({ tracer: {} } as never)).message).to.include('"tracer"');
  });

  it("has each pipe's address, and nothing else of its URL", () => {
    // None of these is opened.
    const servers = [
      [new RedisPipe('redis://user:secret@cache.test/2'), { address: 'cache.test', port: 6379 }],
      [new RedisPipe({ path: '/run/cache.sock' }), { address: '/run/cache.sock' }],
      [new RedisPipe(new Redis({ host: 'own.test', port: 7000, lazyConnect: true })), { address: 'own.test', port: 7000 }],
      [new RedisPipe('redis://cache.test?cluster'), undefined],
      [new RedisPipe('redis://cache.test?sentinel=main'), undefined],
      [new PostgresPipe('postgres://user:secret@db.test:6543/app'), { address: 'db.test', port: 6543 }],
      [new PostgresPipe(new pg.Pool({ host: 'own.test', port: 7000 })), { address: 'own.test', port: 7000 }],
      [new RabbitMQPipe('amqps://user:secret@mq.test'), { address: 'mq.test', port: 5671 }],
      [new RabbitMQPipe('amqp://one.test,amqp://two.test'), undefined],
      [new SqsPipe('sqs://eu-west-1?endpoint=https://sqs.test'), { address: 'sqs.test', port: 443 }],
      [new SqsPipe('sqs://eu-west-1'), undefined],
    ] as const;
    expect(servers.map(([each]) => each.traits.server)).to.deep.equal(servers.map(([, server]) => server));
  });

  describe('on RabbitMQ', () => {
    const server = useVirtualHost();

    it('gives the server on spans and metrics, and the routing key on spans alone', async () => {
      const notices = openPlain({ url: server.url, namespace: 'shop' });
      notices.use(telemetry({ meterProvider }));
      await notices.queue('jobs', 1);
      await Promise.all([notices.subscribe('order.*', () => {}), notices.bind('order.*', 'audit')]);
      notices.work(['jobs', 'audit'], () => {});
      await notices.publish('order.paid', 1);

      const key = 'messaging.rabbitmq.destination.routing_key';
      const where = { 'server.address': '127.0.0.1', 'server.port': server.port };
      for (const name of ['queue jobs', 'process jobs'])
        expect((await span(name)).attributes, name).to.include({ ...where, [key]: 'notices.shop:queue:jobs' });
      for (const name of ['publish order.paid', 'process order.paid', 'process audit'])
        expect((await span(name)).attributes, name).to.include({ ...where, [key]: 'order.paid' });
      for (const metric of ['messaging.client.sent.messages', 'messaging.process.duration'])
        expect((await points(metric))[0]![0])
          .to.include(where)
          .and.not.have.property(key);
      await notices.close();
    });
  });

  describe('across processes', () => {
    const server = useRedis();
    afterEach(killPrograms);

    it("puts the handler's span in the sender's trace", async () => {
      open({}, server.url).work('jobs', () => {});
      const sender = `
        import { W3CTraceContextPropagator } from '@opentelemetry/core';
        import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
        import { createNotices } from 'notices';
        import { telemetry } from 'notices/otel';
        const exporter = new InMemorySpanExporter();
        const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
        const notices = createNotices();
        notices.use(telemetry({ tracerProvider, propagator: new W3CTraceContextPropagator() }));
        await notices.queue('jobs', 1);
        await notices.close();
        const { traceId, spanId } = exporter.getFinishedSpans()[0].spanContext();
        console.log(traceId, spanId);
      `;
      const { stdout, stderr } = await runModule(sender, { env: { NOTICES_URL: server.url } });
      const handled = await span('process jobs');
      expect(stdout, stderr).to.equal(`${handled.spanContext().traceId} ${handled.parentSpanContext?.spanId}`);
    });
  });
});
