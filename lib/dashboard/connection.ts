import { NoticesError, type Notices } from '../index.js';

/** Why calls cannot succeed just now. Left alone, they would wait out `sendTimeoutMs` for the broker's return. */
export function outage(notices: Notices): NoticesError | undefined {
  const { state, error } = notices.health();
  if (state === 'closed') return new NoticesError('CLOSED', 'The connection to the broker has been closed.');
  return state === 'disconnected' ? new NoticesError('UNAVAILABLE', error?.message ?? 'The broker is down.', { cause: error }) : undefined;
}

/** Gives up as soon as the broker is known to be down. Only for reads: the call itself goes on. */
export function unlessDown<T>(notices: Notices, read: () => Promise<T>): Promise<T> {
  let stopWatching: (() => void) | undefined;
  return new Promise<T>((resolve, reject) => {
    const error = outage(notices);
    if (error) throw error;
    stopWatching = notices.on('status', (status) => {
      if (status.state === 'disconnected') reject(new NoticesError('UNAVAILABLE', status.error.message, { cause: status.error }));
    });
    read().then(resolve, reject);
  }).finally(() => stopWatching?.());
}
