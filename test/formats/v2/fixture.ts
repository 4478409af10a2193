// A broker's clock cannot be set, so a fixture is aged by moving the times in it.
import { readFileSync } from 'node:fs';
import { v5 } from 'uuid';
import type { NoticesOptions } from '../../../lib/index.js';
import { YEAR_MS } from '../v1/contents.js';
import { MINUTE_MS } from './contents.js';

export const AGES = { 'a minute': MINUTE_MS, 'ten years': 10 * YEAR_MS };

export interface Fixture {
  name: string;
  ageMs: number;
  /** The fixture's JSON file, aged: `capturedAt`, the `ids` of each namespace, and any data. */
  json: any;
  /** Reads another file of the fixture, and ages it. */
  read(file: string): string;
  /** Ages a text that the files hold in another encoding. */
  aged(text: string): string;
}

/** Puts the fixture into an empty broker, and resolves with the options of an instance that opens it. */
export type Load = (fixture: Fixture) => Promise<NoticesOptions>;

const readAsItIs = (file: string) => readFileSync(new URL(file, import.meta.url), 'utf8');

/** How 0.2.0 made the id of a tick of the schedule `poll`. It depends on the tick's time, and so moves with it. */
const tickId = (at: number) => v5(`poll\n${at}`, 'b7f0f3c2-5f0e-4d0b-9d55-6c1f6f1a7e21');

/** The fixture as if it had been captured `ageMs` ago. Times that lay decades ahead stay as they are. */
export function readFixture(name: string, ageMs: number): Fixture {
  const { capturedAt, ids } = JSON.parse(readAsItIs(`${name}.json`));
  // Whole seconds, so that a cron schedule's next time still matches its pattern.
  const shiftMs = Math.floor((Date.now() - ageMs - capturedAt) / 1000) * 1000;
  const moved = (digits: string) => (Math.abs(Number(digits) - capturedAt) < YEAR_MS ? String(Number(digits) + shiftMs) : digits);

  function aged(text: string): string {
    for (const { tick } of ids) if (tick) text = text.replaceAll(tick.id, tickId(tick.at + shiftMs));
    // A time has 13 digits. On Redis more may follow: microseconds, or a take's flags.
    return text.replace(/(?<!\d)\d{13}/g, moved);
  }
  const read = (file: string) => aged(readAsItIs(file));
  return { name, ageMs, json: JSON.parse(read(`${name}.json`)), read, aged };
}
