import { useEffect, useState } from 'preact/hooks';
import { CHANGE_HEADER } from '../views.js';

type Query = Record<string, string> | string[][];

export class Failure extends Error {
  /** 0 when the server did not answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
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
  const response = await fetch(url, init).catch(() => {
    throw new Failure(0, "The dashboard's server does not answer.");
  });
  const body = (await response.json().catch(() => undefined)) as (T & { error?: string }) | undefined;
  if (response.ok && body) return body;
  throw new Failure(response.status, body?.error ?? `The server gave an unexpected answer (${response.status}). Reload the page.`);
}

export const post = <T>(route: string, query: Query): Promise<T> =>
  request(urlOf(route, query), { method: 'POST', headers: { [CHANGE_HEADER]: '1' } });

export interface Answer<T> {
  /** The last good answer, kept through a failure. */
  value?: T | undefined;
  failure?: Failure | undefined;
  /** The request is taking so long that `value` is out of date. */
  late?: boolean;
}

const LATE_MS = 4000;

/** Reads `url`, again whenever `version` changes, and every `everyMs` while the tab is in view. Requests never overlap. */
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
      await request<T>(url, { signal: left.signal }).then(
        (value) => update({ value, failure: undefined, late: false }),
        (failure: Failure) => update({ failure, late: false }),
      );
      clearTimeout(timer);
      if (everyMs && !left.signal.aborted) timer = setTimeout(again, everyMs);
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
