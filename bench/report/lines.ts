import type { Samples } from '../contest.js';
import type { Figure, Row } from '../rows/row.js';
import { median, spreadOf } from '../statistics.js';

/** One figure of one of our entrants, beside its rivals. */
export interface Line {
  row: string;
  figure: Figure;
  label: string;
  value: number;
  /** Half the range of our runs, as a share of their median. */
  spread: number;
  /** Best first. */
  rivals: { label: string; value: number; isPeer: boolean }[];
  ratio: number | undefined;
  /** The figure of the bare driver. */
  floor: number | undefined;
  /** The median over the runs of each run's longest Redis script. */
  scriptMs: number | undefined;
}

export const isRate = ({ metric = 'rate' }: Figure): boolean => metric === 'rate';

export function linesOf(row: Row, samples: Samples): Line[] {
  const ran = row.entrants.filter(({ label }) => label in samples);
  const valuesOf = (label: string, metric = 'rate'): number[] => samples[label]!.flatMap((sample) => sample[metric] ?? []);
  return row.figures.flatMap((figure) => {
    const sign = isRate(figure) ? 1 : -1;
    const rivals = ran
      .filter(({ side, label }) => side !== 'ours' && side !== 'floor' && (figure.against?.includes(label) ?? true))
      .map(({ label, side }) => ({ label, value: median(valuesOf(label, figure.metric)), isPeer: side === 'peer' }))
      .sort((a, b) => sign * (b.value - a.value));
    const bare = ran.find(({ side }) => side === 'floor');
    const floor = bare && median(valuesOf(bare.label, figure.metric));
    return ran
      .filter(({ side }) => side === 'ours')
      .map(({ label }) => {
        const [values, scripts] = [valuesOf(label, figure.metric), valuesOf(label, 'scriptMs')];
        const value = median(values);
        const ratio = rivals[0] && value / rivals[0].value;
        const spread = spreadOf(values);
        return {
          row: row.name,
          figure,
          label,
          value,
          spread,
          rivals,
          ratio,
          floor,
          scriptMs: scripts.length > 0 ? median(scripts) : undefined,
        };
      });
  });
}

export const rounded = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export const amount = (value: number, { unit }: Figure): string => (unit ? `${rounded(value)} ${unit}` : rounded(value));

/** A line in words, for the terminal and the docs alike. */
export function cellsOf({ figure, value, spread, rivals, ratio, floor }: Line): Record<'ours' | 'rivals' | 'ratio', string> {
  const beside = floor === undefined ? rivals : [...rivals, { label: 'floor', value: floor }];
  return {
    ours: amount(value, figure) + (spread > 0 ? ` ±${Math.round(spread * 100)}%` : ''),
    rivals: beside.map((rival) => `${rival.label}: ${amount(rival.value, figure)}`).join('; '),
    ratio: ratio === undefined ? '' : `${rounded(ratio)}×`,
  };
}
