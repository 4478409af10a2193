import type { KeyRow, RateView } from '../views.js';

const numbers = new Intl.NumberFormat();
const rough = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 2 });

export const format = (count: number): string => numbers.format(count);
export const counted = (count: number, noun: string): string => `${format(count)} ${noun}${count === 1 ? '' : 's'}`;
export const capitalized = (word: string): string => word[0]!.toUpperCase() + word.slice(1);
export const perSecond = (rate: number): string => `${Math.abs(rate) < 10 ? rough.format(rate) : format(Math.round(rate))}/s`;
export const signedPerSecond = (rate: number): string => (rate === 0 ? 'steady' : `${rate > 0 ? '+' : ''}${perSecond(rate)}`);
export const clock = (time: string | number): string => new Date(time).toLocaleTimeString();
export const dateAndTime = (iso: string): string => new Date(iso).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long' });

const UNITS: [name: string, ms: number][] = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
];

function inUnit(ms: number, suits: (unitMs: number) => boolean): string {
  const [name, unitMs] = UNITS.find(([, size]) => suits(size)) ?? ['ms', 1];
  return `${format(Math.floor(ms / unitMs))} ${name}`;
}

/** Exact, for a setting. */
export const duration = (ms: number): string => inUnit(ms, (unitMs) => ms % unitMs === 0);
/** Rounded down, for a measurement. */
export const age = (ms: number): string => (ms === 0 ? 'none' : inUnit(ms, (unitMs) => ms >= 2 * unitMs));
export const rateLimit = ({ max, perMs }: RateView): string => `${format(max)} per ${duration(perMs)}`;
export const quoted = (key: string): string => `“${key}”`;

/** Empty for a key that follows its queue's limits. */
export const overrides = ({ rate, concurrency }: KeyRow): string =>
  [rate && rateLimit(rate), concurrency && `${format(concurrency)} at once`].filter(Boolean).join(' · ');

/** Direction marks and control characters could make one name or payload look like another. */
export const visible = (text: string): string =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);
