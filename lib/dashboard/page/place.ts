import { useEffect, useState } from 'preact/hooks';

// All that chooses what is shown lives in the URL's fragment, so that Back, reload and a shared link keep it.

export const linkTo = (place: Record<string, string>): string => `#${new URLSearchParams(place).toString()}`;

const here = (): URLSearchParams => new URLSearchParams(location.hash.slice(1));

export function usePlace(): URLSearchParams {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const update = (): void => setHash(location.hash);
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return here();
}

/** Changes part of the place, with no new entry in the history. An empty string or 0 removes that part. */
export function amend(change: Record<string, string | number>): void {
  const place = here();
  for (const [name, value] of Object.entries(change)) {
    if (value) place.set(name, String(value));
    else place.delete(name);
  }
  history.replaceState(null, '', `#${place.toString()}`);
  dispatchEvent(new Event('hashchange'));
}

export const offsetIn = (place: URLSearchParams): number => Number(/^\d{1,15}$/.exec(place.get('offset') ?? '')?.[0] ?? 0);
