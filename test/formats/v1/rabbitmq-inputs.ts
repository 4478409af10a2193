// What capture-rabbitmq.ts sent, and so what rabbitmq.json must give back.
export const FIFTY_YEARS_MS = 50 * 365 * 86_400_000;

export const HEADERS = { tenant: 'café', count: 3, ratio: 0.5, urgent: true, CC: 'a reserved name' };

export const PAYLOADS: unknown[] = [
  { id: 7, tags: ['a', null] },
  'text with é and 🙂',
  '',
  1.5,
  true,
  null,
  new Uint8Array([0, 255, 104]),
  { at: new Date(1e12), big: 2n ** 70n, map: new Map([['k', new Set([1])]]), nan: NaN, pattern: /a+/g },
];
