// What redis.json and memory.json were filled with.

export const NAMESPACES = [undefined, 'shop{eu}'];
export const YEAR_MS = 365 * 86_400_000;
export const CENTURY_MS = 100 * YEAR_MS;
export const HEADERS = { tenant: 'a|b é', tries: 3, urgent: true };

export const PAYLOADS: unknown[] = [
  { id: 7, lines: [{ sku: 'a|b', price: 1.5 }], note: 'two\nlines 😀' },
  'text',
  0,
  null,
  new Uint8Array([0, 10, 124, 255]),
  { at: new Date(0), big: 2n ** 70n, tags: new Set(['a']), byId: new Map([[1, 'one']]), none: NaN, bytes: new Uint8Array([1, 255]) },
];
