// What the SQS fixtures were made from, and so what must come out of them.

export const PAYLOADS = {
  json: { id: 7, tags: ['a', null], face: '😀\uffff' },
  text: 'héllo',
  number: 1.5,
  null: null,
  rich: { when: new Date(0), big: 2n ** 70n, set: new Set([1]), map: new Map([['a', 1]]), nan: NaN },
  bytes: Uint8Array.of(0, 255, 128),
  noBytes: new Uint8Array(),
  nestedBytes: { blob: Uint8Array.of(1, 2) },
};

export const HEADERS = {
  tenant: 'acme',
  size: 3,
  urgent: true,
  blank: '',
  'not an attribute': 'é',
  ...Object.fromEntries(Array.from({ length: 10 }, (_, n) => [`h${n}`, n])),
};

export const LONG_NAME = 'é'.repeat(100);
export const DAY_MS = 86_400_000;
