import { v5 } from 'uuid';

const NICKNAMES = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@weekdays', '0 0 * * 1-5'],
  ['@weekends', '0 0 * * 0,6'],
  ['@hourly', '0 * * * *'],
  ['@minutely', '* * * * *'],
  ['@secondly', '* * * * * *'],
]);

interface Field {
  name: string;
  min: number;
  max: number;
  /** The highest value for an `H` with no range, if that is not `max`. */
  hashMax?: number;
  longestStep: number;
}

const FIELDS: readonly Field[] = [
  { name: 'second', min: 0, max: 59, longestStep: 60 },
  { name: 'minute', min: 0, max: 59, longestStep: 60 },
  { name: 'hour', min: 0, max: 23, longestStep: 24 },
  // Every month has a 28th.
  { name: 'day', min: 1, max: 31, hashMax: 28, longestStep: 31 },
  { name: 'month', min: 1, max: 12, longestStep: 12 },
  // Sunday is both 0 and 7.
  { name: 'weekday', min: 0, max: 7, hashMax: 6, longestStep: 7 },
];

// `H`, with an optional range, and then a step or a place in the month: `H(0-29)/10`, `H#3`.
const HASHED = /^H(?:\((\d+)-(\d+)\))?(?:\/(\d+)|(#\d))?$/;
// A step from one value on: `5/15`, `MON/2`.
const OPEN_STEP = /^(\d+|[a-z]{3})\/(\d+)$/i;
// Any fixed UUID would do, but another would move every schedule that has an `H`.
const HASHES = '6d1c2f0a-8b53-4c7e-a1d4-3e9f5b7c2a60';

function expandHashed([item, from, to, step, place = '']: RegExpExecArray, field: Field, id: string): string {
  const min = Math.max(field.min, Number(from ?? field.min));
  const max = Math.min(field.max, Number(to ?? field.hashMax ?? field.max));
  if (min > max || Number(step) === 0) throw new Error(`${item} leaves no ${field.name} to choose`);
  if (Number(step) > field.longestStep) throw new Error(`the step of ${item} is over ${field.longestStep}, the most for the ${field.name}`);
  const hash = Number.parseInt(v5(`${id}\n${field.name}`, HASHES).slice(0, 8), 16);
  if (step === undefined || Number(step) > max - min) return `${min + (hash % (max - min + 1))}${place}`;
  return `${min + (hash % Number(step))}-${max}/${step}`;
}

function expandItem(item: string, field: Field, id: string): string {
  const hashed = HASHED.exec(item);
  return hashed ? expandHashed(hashed, field, id) : item.replace(OPEN_STEP, `$1-${field.max}/$2`);
}

/** Whether it is a nickname, or has five or six fields. */
export const hasCronShape = (cron: string): boolean => NICKNAMES.has(cron) || [5, 6].includes(cron.split(' ').length);

/** Spells out nicknames, steps with no end and `H`, whose value follows from the schedule's `id`. */
export function expandCron(cron: string, id: string): string {
  const texts = (NICKNAMES.get(cron) ?? cron).split(' ');
  const fields = FIELDS.slice(-texts.length);
  const expandList = (text: string, field: Field): string[] => text.split(',').map((item) => expandItem(item, field, id));
  return texts.map((text, index) => expandList(text, fields[index]!).join(',')).join(' ');
}
