import { createNotices } from 'notices';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
export declare function is<Expected>(): <Actual>(value: Actual, ...mismatch: Same<Actual, Expected> extends true ? [] : [never]) => void;

export class Money {
  constructor(readonly cents: number) {}
  format(): string {
    return `${this.cents} cents`;
  }
}

export type Order = { id: number };
export type Parcel = { carrier: string };
export type Shop = {
  channels: { 'order.paid': Order; 'order.sent': Parcel; 'user.new': string };
  queues: { invoices: Order; emails: string; prices: number; totals: Order; audit: Order | Parcel; sweeps: null };
  results: { prices: number; totals: Money; sweeps: number | undefined };
  progress: { invoices: { percent: number } };
  events: { refunded: Money };
};

export const shop = createNotices<Shop>('memory://');
