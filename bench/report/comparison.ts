import type { Comparison } from '../compare.js';
import type { Sample } from '../contract.js';
import type { Entrant, Row } from '../rows/row.js';
import { isWorse, median, spreadOf } from '../statistics.js';
import { amount, isRate } from './lines.js';

const columns = (title: string, before: string, now: string, ratio: string, note = ''): string =>
  `${title.padEnd(60)}${before.padStart(18)}${now.padStart(18)}${ratio.padStart(8)}  ${note}`.trimEnd();

export const printHeading = (commit: string): void => console.log(columns('', commit, 'working tree', 'ratio'));

/** Prints a line for each figure, and returns whether any is worse beyond the noise. */
export function printComparison(row: Row, { label }: Entrant, comparison: Comparison): boolean {
  if ('unable' in comparison) {
    console.log(`  (${label}) Not compared, since ${comparison.unable}`);
    return false;
  }
  // Figures that differ only in their rivals are one figure here.
  const figures = row.figures.filter(({ metric }, index) => row.figures.findIndex((other) => other.metric === metric) === index);
  const falls = figures.map((figure) => {
    const valuesOf = (samples: Sample[]): number[] => samples.map((sample) => sample[figure.metric ?? 'rate']!);
    const cell = (values: number[]): string => `${amount(median(values), figure)} ±${Math.round(spreadOf(values) * 100)}%`;
    const [before, now] = [valuesOf(comparison.before), valuesOf(comparison.now)];
    const worse = isWorse(now, before, isRate(figure));
    const ratio = `${(median(now) / median(before)).toFixed(2)}×`;
    console.log(columns(`  ${figure.title} (${label})`, cell(before), cell(now), ratio, worse ? 'WORSE' : ''));
    return worse;
  });
  return falls.includes(true);
}
