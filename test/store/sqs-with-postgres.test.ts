import { conformance } from '../../lib/testing/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { SqsPipe } from '../../pipes/sqs/index.js';
import { together } from '../faults/together.js';
import { usePostgres } from '../servers/postgres.js';
import { startSqs } from '../servers/sqs.js';

describe('SQS with PostgreSQL as its store', () => {
  let broker;
  before(async () => (broker = await startSqs()));
  after(() => broker.kill().then(broker.stop));
  const server = usePostgres();
  const store = () => new PostgresPipe({ url: server.url });
  conformance(() => new SqsPipe(broker.url), { it: together(8), store, only: 'store', exactStats: false });
});
