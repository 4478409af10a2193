import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import { FIGURES } from '../views.js';
import type { Sample } from './history.js';
import { capitalized, format } from './words.js';

const HEIGHT = 200;
const SHORTEST_SECONDS = 60;
const compact = new Intl.NumberFormat(undefined, { notation: 'compact', maximumSignificantDigits: 4 });
const colour = (name: string) => (): string => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const clock = (seconds: number): string => new Date(seconds * 1000).toLocaleTimeString(undefined, { hourCycle: 'h23' });

function spanOf(times: ArrayLike<number>): [number, number] {
  const last = times[times.length - 1] ?? Date.now() / 1000;
  return [Math.min(times[0] ?? last, last - SHORTEST_SECONDS), last];
}

function optionsFor(width: number): uPlot.Options {
  const axis = { stroke: colour('muted'), font: `12px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
  const steps = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();
  return {
    width,
    height: HEIGHT,
    padding: [10, 28, 0, 0],
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: { range: (plot) => spanOf(plot.data[0]) },
      y: { range: (_, __, max) => [0, Math.max(4, (max ?? 0) * 1.1)] },
    },
    axes: [
      { ...axis, size: 28, space: 110, grid: { show: false }, values: (_, ticks) => ticks.map(clock) },
      {
        ...axis,
        incrs: steps,
        grid: { stroke: colour('line'), width: 1 },
        values: (_, ticks) => ticks.map((tick) => compact.format(tick)),
      },
    ],
    series: [
      { label: 'Time', value: (_, at) => (at === null ? '' : clock(at)) },
      ...FIGURES.map((figure): uPlot.Series => ({
        label: capitalized(figure),
        stroke: colour(figure),
        width: 2,
        points: { show: (plot) => plot.data[0].length === 1 },
        value: (_, count, __, index) => (index === null ? '' : count === null ? 'unknown' : format(count)),
        ...(figure === 'waiting' && { fill: colour('waiting-fill') }),
      })),
    ],
  };
}

export function Plot({ samples }: { samples: readonly Sample[] }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  useEffect(() => {
    const element = box.current!;
    const chart = (plot.current = new uPlot(optionsFor(element.clientWidth), [[], [], [], [], []], element));
    const sizes = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    sizes.observe(element);
    const scheme = matchMedia('(prefers-color-scheme: dark)');
    const repaint = (): void => chart.redraw(false);
    scheme.addEventListener('change', repaint);
    return () => {
      scheme.removeEventListener('change', repaint);
      sizes.disconnect();
      chart.destroy();
    };
  }, []);
  useEffect(() => {
    plot.current!.setData([samples.map(({ at }) => at), ...FIGURES.map((figure) => samples.map((sample) => sample[figure]))]);
  }, [samples]);
  return <div ref={box} class="plot" role="img" aria-label="The four counts over the last minutes" />;
}

const SPARK = { width: 72, height: 20, samples: 60 };

/** The waiting count, drawn from its lowest to its highest, so that a long queue's growth shows. */
export function Sparkline({ samples }: { samples: readonly Sample[] }): VNode {
  const counts = samples.slice(-SPARK.samples).map(({ waiting }) => waiting);
  const known = counts.filter((count) => count !== null);
  const lowest = Math.min(...known);
  // A change of one or two messages should still look small.
  const range = Math.max(4, Math.max(...known) - lowest);
  const step = SPARK.width / Math.max(10, counts.length - 1);
  const points = counts.map((count, index) => {
    if (count === null) return '';
    const [x, y] = [SPARK.width - (counts.length - 1 - index) * step, SPARK.height * (1 - (count - lowest) / range)];
    return `${(counts[index - 1] ?? null) === null ? 'M' : 'L'}${x.toFixed(1)} ${y.toFixed(1)}`;
  });
  return (
    <svg class="spark" width={SPARK.width} height={SPARK.height} aria-hidden="true">
      <path class="waiting" d={points.join('')} />
    </svg>
  );
}
