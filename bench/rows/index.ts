import { brokerRows } from './brokers.js';
import { historyRows } from './history.js';
import { limitRows } from './limits.js';
import { tenantRows } from './tenants.js';
import { trackingRows } from './tracking.js';
import { wideRows } from './wide.js';

export const rows = [...brokerRows, ...wideRows, ...tenantRows, ...limitRows, ...trackingRows, ...historyRows];

/** By the part of a row's name before the slash. */
export const GROUPS: Record<string, string> = {
  redis: 'Redis',
  postgres: 'PostgreSQL',
  rabbitmq: 'RabbitMQ',
  sqs: 'SQS',
  memory: 'Memory',
  payloads: 'Payloads',
  load: 'Slow handlers, networks and processes',
  calls: 'dequeue and callbacks',
  features: 'Features',
  tenants: 'Priorities, tenants and debounce',
  limits: 'Limits and schedules',
  tracking: 'Results, requests and flows',
  history: 'History',
  scale: 'Scale',
  costs: 'Fixed costs',
};

export const groupOf = (name: string): string => name.split('/')[0]!;
