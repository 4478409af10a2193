import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import type { Sample } from './contract.js';

let profilePath: string | undefined;

/** From now on, each timed part writes a CPU profile there. Filling queues stays out of it. */
export function profileTo(path: string | undefined): void {
  profilePath = path;
}

async function startProfile(path: string): Promise<() => Promise<void>> {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.setSamplingInterval', { interval: 250 });
  await session.post('Profiler.start');
  return async () => writeFileSync(path, JSON.stringify((await session.post('Profiler.stop')).profile));
}

export async function timed(count: number, action: () => Promise<unknown>): Promise<Sample> {
  const stopProfile = profilePath === undefined ? undefined : await startProfile(profilePath);
  const start = performance.now();
  await action();
  const seconds = (performance.now() - start) / 1000;
  await stopProfile?.();
  return { seconds, rate: count / seconds };
}
