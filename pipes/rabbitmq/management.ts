import { NoticesError, reasonOf } from '../../lib/pipe/index.js';
import type { Management } from './options.js';

/** GETs `path` under `/api/`. */
export async function ask<T>({ url, authorization }: Management, path: string, timeoutMs: number, closing: AbortSignal): Promise<T> {
  const api = `RabbitMQ's management API at ${url}`;
  const request = new AbortController();
  const abort = (): void => request.abort();
  const timer = setTimeout(abort, Math.min(timeoutMs, 60_000));
  closing.addEventListener('abort', abort);
  try {
    // A redirect could take the login elsewhere.
    const response = await fetch(`${url}api/${path}`, { headers: { authorization }, redirect: 'manual', signal: request.signal });
    const body = await response.text();
    if (response.status >= 500) throw new Error(`status ${response.status}`);
    if (response.status === 401 || response.status === 403) {
      throw new NoticesError('REFUSED', `${api} refused the login. Check the password, and give the user the monitoring tag.`);
    }
    if (!response.ok || !response.headers.get('content-type')?.includes('json')) {
      const advice = 'Check the management URL and the virtual host.';
      throw new NoticesError('REFUSED', `${api} gave status ${response.status} and no data. ${advice}`);
    }
    return JSON.parse(body) as T;
  } catch (thrown) {
    if (thrown instanceof NoticesError) throw thrown;
    const reason = request.signal.aborted ? 'no answer' : reasonOf((thrown as Error).cause ?? thrown);
    throw new NoticesError('UNAVAILABLE', `Cannot reach ${api} (${reason}). Enable the rabbitmq_management plugin, or correct the URL.`, {
      cause: thrown,
    });
  } finally {
    clearTimeout(timer);
    closing.removeEventListener('abort', abort);
  }
}
