import { randomBytes } from 'node:crypto';

export interface Payloads {
  make(id: number): unknown;
  /** Uses the payload as a handler would, and gives its id. */
  read(payload: any): number;
}

/** About 110 bytes of JSON. */
const order = (id: number) => ({ id, customer: 'ada@example.com', sku: 'KB-2041-GREY', quantity: 2, cents: 12_950, note: 'ring twice' });

function document(bytes: number): Payloads {
  // Half structure and half text, since libraries differ on each.
  const lines = Array.from({ length: Math.round(bytes / 220) }, (_, id) => order(id));
  const text = randomBytes(bytes / 4).toString('hex');
  return { make: (id) => ({ id, lines, text }), read: (payload) => payload.id };
}

function bytes(jsonOnly: boolean): Payloads {
  const noise = randomBytes(1000);
  const make = (id: number): Buffer => {
    const copy = Buffer.from(noise);
    copy.writeUInt32BE(id);
    return copy;
  };
  const read = (data: Uint8Array): number => new DataView(data.buffer, data.byteOffset).getUint32(0);
  return jsonOnly ? { make: (id) => make(id).toString('base64'), read: (text) => read(Buffer.from(text, 'base64')) } : { make, read };
}

const dates = (jsonOnly: boolean): Payloads => ({
  make: (id) => ({ id, customer: 'ada@example.com', placed: new Date(), due: new Date(2e12) }),
  read: jsonOnly
    ? ({ id, placed, due }) => (new Date(due).getTime() > new Date(placed).getTime() ? id : -1)
    : ({ id, placed, due }) => (due.getTime() > placed.getTime() ? id : -1),
});

export const payloads = {
  small: (): Payloads => ({ make: order, read: (payload) => payload.id }),
  '10 kB': (): Payloads => document(10_000),
  '1 MB': (): Payloads => document(1_000_000),
  bytes,
  dates,
};

export type PayloadKind = keyof typeof payloads;
