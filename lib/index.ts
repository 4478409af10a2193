export type { Notices, Notified, Notifier } from './api/instance.js';
export type * from './api/features.js';
export type * from './api/messages.js';
export type * from './api/mistake.js';
export type * from './api/names.js';
export type * from './api/operations.js';
export type * from './api/options.js';
export type * from './api/plain.js';
export type * from './api/running.js';
export { createNotices, createNotices as default } from './client/create-notices.js';
export { NoticesError } from './pipe/errors.js';
export type {
  Binding,
  ErrorCode,
  Finding,
  Headers,
  KeyCounts,
  Pipe,
  QueueSettings,
  Stats,
  Status,
  StoredError,
  Traits,
} from './pipe/index.js';
export { shovel, type Shovel, type ShovelOptions } from './shovel/index.js';
export { QueueWorker } from './client/queue-worker.js';
