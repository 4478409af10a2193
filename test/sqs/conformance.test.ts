import { conformance } from '../../lib/testing/index.js';
import { SqsPipe } from '../../pipes/sqs/index.js';
import { overlapping } from '../faults/together.js';
import { startSqs } from '../servers/sqs.js';

describe('SQS pipe: conformance', () => {
  let server;
  before(async () => (server = await startSqs()));
  after(() => server.stop());

  conformance(() => new SqsPipe(server.url), { ...overlapping(), orderedChannels: false, exactStats: false });
});
