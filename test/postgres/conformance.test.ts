import { conformance } from '../../lib/testing/index.js';
import { PostgresPipe } from '../../pipes/postgres/index.js';
import { overlapping } from '../faults/together.js';
import { usePostgres } from '../servers/postgres.js';

describe('PostgreSQL pipe', () => {
  const server = usePostgres();
  conformance(() => new PostgresPipe({ url: server.url }), overlapping());
});
