import type { VNode } from 'preact';
import { FIGURES, type Figures } from '../views.js';
import { historyOf, rateOf } from './history.js';
import { Count } from './parts.js';
import { Plot } from './plot.js';
import { age, capitalized, format, perSecond, signedPerSecond } from './words.js';

export interface Measure {
  id: string;
  label: string;
  /** `name` is a queue's, or `ALL`. */
  valueOf: (name: string, figures: Figures) => number | null;
  text: (value: number) => string;
}

/** What is shown of each queue, and of all together. */
export const MEASURES: Measure[] = [
  ...FIGURES.map((id): Measure => ({ id, label: capitalized(id), valueOf: (_, figures) => figures[id], text: format })),
  { id: 'finished', label: 'Finished', valueOf: (name) => rateOf(name, 'finished'), text: perSecond },
  { id: 'failed', label: 'Failed', valueOf: (name) => rateOf(name, 'failed'), text: perSecond },
  { id: 'oldest', label: 'Oldest waiting', valueOf: (_, figures) => figures.oldestWaitingMs, text: age },
  { id: 'trend', label: 'Trend', valueOf: (name) => rateOf(name, 'waiting'), text: signedPerSecond },
];

/** RabbitMQ has one total for both. */
export const labelOf = ({ id, label }: Measure, { finished, failed }: Figures): string =>
  id === 'finished' && finished !== null && failed === null ? 'Finished or failed' : label;

export function Summary({ name, figures, stale }: { name: string; figures: Figures; stale: boolean }): VNode {
  return (
    <section class={stale ? 'card stale' : 'card'} aria-label="Figures">
      <dl class="tiles">
        {MEASURES.map((measure) => (
          <div class={measure.id} key={measure.id}>
            <dt>{measure.id === 'trend' ? 'Trend of waiting' : labelOf(measure, figures)}</dt>
            <dd>
              <Count value={measure.valueOf(name, figures)} text={measure.text} />
            </dd>
          </div>
        ))}
      </dl>
      <Plot samples={historyOf(name)} />
    </section>
  );
}
