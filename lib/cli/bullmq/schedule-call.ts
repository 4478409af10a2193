import type { ScheduleOptions } from '../../index.js';
import { quoted } from '../terminal.js';

/** The `schedule` call that declares what a scheduler became, as JSON. */
export interface ScheduleCall {
  id: string;
  options: Record<string, unknown>;
  /** Only in the run that copies it. */
  nextAt?: Date | undefined;
}

/** The import gives the payload as JSON text, and `startAt` only to set the next time. */
export function callFor(id: string, { queue, cron, everyMs, timeZone, payload, headers, priority, endAt }: ScheduleOptions): ScheduleCall {
  const options = {
    queue,
    ...(cron === undefined ? { everyMs } : { cron, timeZone }),
    payload: JSON.parse(payload as string) as unknown,
    headers,
    ...(priority !== 0 && { priority }),
    ...(endAt && { endAt: endAt.toJSON() }),
  };
  return { id, options };
}

export function describeCall({ id, options, nextAt }: ScheduleCall): string {
  const fields = Object.entries(options).map(([name, value]) => {
    const json = JSON.stringify(value);
    return `${name}: ${name === 'endAt' ? `new Date(${json})` : json}`;
  });
  return `schedule(${quoted(id)}, { ${fields.join(', ')} })${nextAt ? ` // next at ${nextAt.toJSON()}` : ''}`;
}
