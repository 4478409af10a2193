import type { ClientName } from '../clients/index.js';
import type { Work } from '../contract.js';
import type { ScenarioName } from '../scenarios/index.js';

export type Broker = 'memory' | 'redis' | 'distant redis' | 'postgres' | 'rabbitmq' | 'rabbitmq with redis' | 'sqs';

/** What is run. An entrant may differ from its row in any of it. */
export interface Plan {
  scenario: ScenarioName;
  work?: Work;
  /** A fixed number of messages. Without it, each entrant gets as many as fill the time. */
  count?: number;
  /** The count under `--quick`, where a tenth of `count` is still too many. */
  quickCount?: number;
  least?: number;
  most?: number;
}

export interface Entrant extends Partial<Plan> {
  label: string;
  client?: ClientName;
  /** `plain` is notices on a simpler path, for what no peer has. A `floor` is the bare driver: it is shown, but is in no ratio. */
  side: 'ours' | 'peer' | 'plain' | 'floor';
}

/** One thing that a row's runs tell. */
export interface Figure {
  title: string;
  /** A field of the sample. For `rate`, the default, more is better; for all others, less. */
  metric?: string;
  unit?: string;
  /** The rivals' labels, if not all count. */
  against?: string[];
}

export interface Row extends Plan {
  /** `group/what`. */
  name: string;
  broker: Broker;
  entrants: Entrant[];
  figures: Figure[];
  warmUp?: boolean;
  /** For a row whose setup takes minutes: it runs once, whatever `--runs` says, and has longer to finish. */
  slow?: boolean;
}

export const ours = (label: string, work?: Work, plan?: Partial<Plan>): Entrant => ({
  label,
  client: 'notices',
  side: 'ours',
  work,
  ...plan,
});
export const plain = (label: string, work?: Work, plan?: Partial<Plan>): Entrant => ({ ...ours(label, work, plan), side: 'plain' });
export const peer = (client: ClientName, plan?: Partial<Plan>, label: string = client): Entrant => ({
  label,
  client,
  side: 'peer',
  ...plan,
});

export const instance = ours('instance');
export const bothWays = [instance, ours('mixin', { mixin: true })];
export const redisPeers = [peer('bullmq'), peer('bee-queue')];
export const redisFloor: Entrant = { label: 'floor', client: 'redis-floor', side: 'floor' };

/** Gives the function that makes one group's rows. A row with one figure gives it bare. */
export const rowsOf =
  (group: string, broker: Broker) =>
  (name: string, figures: Figure | Figure[], scenario: ScenarioName, work: Work, entrants: Entrant[], more?: Partial<Row>): Row => ({
    name: `${group}/${name}`,
    broker,
    figures: [figures].flat(),
    scenario,
    work,
    entrants,
    ...more,
  });
