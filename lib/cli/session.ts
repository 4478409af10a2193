import { InvalidArgumentError } from 'commander';
import { createNotices, type Notices, type NoticesError, type NoticesOptions } from '../index.js';
import { EXIT, Stop } from './exit.js';
import { note } from './terminal.js';

export interface Globals {
  url?: string | undefined;
  namespace?: string | undefined;
  json?: boolean;
  timeoutMs: number;
}

export const wholeNumber =
  (least: number, most = 2 ** 31 - 1) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function open({ url, namespace, timeoutMs }: Globals, codec?: NoticesOptions['codec']): Notices {
  // An unset shell variable must not send the command to the default broker.
  if (url === '') throw new Stop(EXIT.badInput, 'The broker URL is empty.');
  if (url?.startsWith('memory:')) note('memory:// lives and ends with this command: no other process sees what is in it.');
  const notices = createNotices({ url, namespace, codec, sendTimeoutMs: timeoutMs });
  notices.on('error', (error) => {
    // Outages are told of by `reached` and `followOutages`.
    if (error !== notices.health().error) note(error.message);
  });
  return notices;
}

/** Fails on the first refusal, where the library would go on trying. */
export function reached(notices: Notices): Promise<void> {
  return new Promise((resolve, reject) => {
    notices.on('status', (status) => status.state === 'disconnected' && reject(status.error));
    notices.ready().then(resolve, reject);
  });
}

/** For commands that run until stopped, and so outlast an outage. */
export function followOutages(notices: Notices): void {
  let lost: NoticesError | undefined;
  notices.on('status', (status) => {
    if (status.state === 'disconnected') note((lost = status.error).message);
    if (status.state === 'blocked') note(`The broker is blocking sends: ${status.reason}`);
    if (status.state !== 'connected' || !lost) return;
    lost = undefined;
    note('Connected again.');
  });
}

export const close = (notices: Notices, { timeoutMs }: Globals): Promise<void> =>
  notices.close({ timeoutMs: notices.health().state === 'connected' ? timeoutMs : 0 });

export async function connected<T>(globals: Globals, act: (notices: Notices) => Promise<T>, codec?: NoticesOptions['codec']): Promise<T> {
  const notices = open(globals, codec);
  try {
    await reached(notices);
    return await act(notices);
  } finally {
    await close(notices, globals);
  }
}
