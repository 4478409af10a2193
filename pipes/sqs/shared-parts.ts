import type { Host } from '../../lib/pipe/index.js';
import type { Names } from './names.js';
import type { SqsPipeOptions } from './options.js';
import type { CreateOptions, Queue } from './queue.js';
import type { RequestClient } from './request-client.js';

/** What the queue registry gives to the objects that it makes, which cannot import it without a cycle. */
export interface SharedParts {
  readonly requests: RequestClient;
  readonly names: Names;
  readonly options: SqsPipeOptions;
  readonly host: Host;
  helper(sqsName: string, createOptions?: CreateOptions): Queue;
  list(prefix: string): Promise<Queue[]>;
}
