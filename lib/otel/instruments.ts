import { metrics, type Counter, type Histogram, type Meter, type MeterProvider } from '@opentelemetry/api';

// The boundaries, in seconds, that the conventions advise. The SDK's own suit milliseconds.
const advice = { explicitBucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10] };

export interface Instruments {
  sent: Counter;
  consumed: Counter;
  sendDuration: Histogram;
  processDuration: Histogram;
}

function createInstruments(meter: Meter): Instruments {
  const counter = (name: string, description: string): Counter => meter.createCounter(name, { description, unit: '{message}' });
  const histogram = (name: string, description: string): Histogram => meter.createHistogram(name, { description, unit: 's', advice });
  return {
    sent: counter('messaging.client.sent.messages', 'Messages and broadcasts sent to the broker'),
    consumed: counter('messaging.client.consumed.messages', 'Messages and broadcasts given to handlers and subscribers'),
    sendDuration: histogram('messaging.client.operation.duration', "Time from a send to the broker's answer"),
    processDuration: histogram('messaging.process.duration', 'Time spent in a handler or subscriber'),
  };
}

/** Unlike a tracer, a meter made before the SDK starts stays silent for good. So the global provider is looked up at each use. */
export function instrumentsOf(given: MeterProvider | undefined, scope: string): () => Instruments {
  let made: { provider: MeterProvider; instruments: Instruments } | undefined;
  return () => {
    const provider = given ?? metrics.getMeterProvider();
    if (made?.provider !== provider) made = { provider, instruments: createInstruments(provider.getMeter(scope)) };
    return made.instruments;
  };
}
