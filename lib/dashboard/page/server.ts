import { useEffect, useState } from 'preact/hooks';
import { CHANGE_HEADER, type Settings } from '../views.js';

type Query = Record<string, string> | string[][];

export class Failure extends Error {
  /** 0 when the server did not answer. */
  readonly status: number;
  /** On a change: whether it may have been applied all the same. */
  readonly unconfirmed: boolean;

  constructor(status: number, message: string, unconfirmed = false) {
    super(message);
    this.status = status;
    this.unconfirmed = unconfirmed;
  }
}

export function urlOf(route: string, query: Query = {}): string {
  const parameters = new URLSearchParams(query);
  const token = new URLSearchParams(location.search).get('token');
  if (token !== null) parameters.set('token', token);
  // Not relative to the document: fetch refuses a URL that inherits a user name and password from it.
  return `${location.origin}${location.pathname}api/${route}?${parameters.toString()}`;
}

async function request<T>(url: string, init: RequestInit): Promise<T> {
  const isChange = init.method === 'POST';
  const silence = (): never => {
    throw new Failure(0, "The dashboard's server does not answer.", isChange);
  };
  const response = await fetch(url, { ...init, redirect: 'manual' }).catch(silence);
  const { ok, status, type, headers } = response;
  if (headers.get('content-type')?.startsWith('application/json')) {
    const body = (await response.json().catch(silence)) as (T & { error?: unknown; unconfirmed?: boolean }) | null;
    if (ok && body) return body;
    if (typeof body?.error === 'string') throw new Failure(status, body.error, body.unconfirmed);
  }
  // Something in front of the dashboard has answered in its place.
  if (ok || type === 'opaqueredirect' || status === 401 || status === 403) {
    throw new Failure(401, 'Your login may have expired. Reload the page to sign in again.');
  }
  throw new Failure(
    status,
    `The dashboard's server, or a proxy in front of it, answered with status ${status}.`,
    isChange && status >= 500,
  );
}

export const get = <T>(url: string, signal: AbortSignal | null = null): Promise<T> => request(url, { signal });

export const post = <T>(route: string, query: Query, body: string | null = null): Promise<T> =>
  request(urlOf(route, query), { method: 'POST', headers: { [CHANGE_HEADER]: '1' }, body });

/** A `version` for `useAnswer`. It changes when its function is called, and when an outage begins or ends. */
export function useVersion(settings: Settings): [version: string, reload: () => void] {
  const [count, setCount] = useState(0);
  return [`${count} ${Boolean(settings.problem)}`, () => setCount((before) => before + 1)];
}

export interface Answer<T> {
  /** The last good answer, kept through a failure. */
  value?: T | undefined;
  failure?: Failure | undefined;
  /** The request is taking so long that `value` is out of date. */
  late?: boolean;
}

const LATE_MS = 4000;
const RETRY_MS = 2000;

/**
 * Reads `url`, again whenever `version` changes, and every `everyMs` while the tab is in view. Requests never overlap.
 * With no `everyMs`, only a read that met an outage is repeated.
 */
export function useAnswer<T>(url: string, everyMs?: number, version?: unknown): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T> & { url: string }>({ url });
  useEffect(() => {
    const left = new AbortController();
    let timer: number | undefined;
    const update = (change: Answer<T>): void => {
      if (!left.signal.aborted) setAnswer((before) => ({ ...(before.url === url ? before : { url }), ...change }));
    };
    const read = async (): Promise<void> => {
      timer = setTimeout(() => update({ late: true }), LATE_MS);
      let waitMs = everyMs;
      await get<T>(url, left.signal).then(
        (value) => update({ value, failure: undefined, late: false }),
        (failure: Failure) => {
          if (failure.status === 0 || failure.status === 503) waitMs ??= RETRY_MS;
          update({ failure, late: false });
        },
      );
      clearTimeout(timer);
      if (waitMs && !left.signal.aborted) timer = setTimeout(again, waitMs);
    };
    const again = (): void => {
      if (document.hidden) document.addEventListener('visibilitychange', again, { once: true, signal: left.signal });
      else void read();
    };
    void read();
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [url, everyMs, version]);
  return answer.url === url ? answer : {};
}
