import { PostgresPipe } from '../../pipes/postgres/index.js';
import { usePostgres } from '../servers/postgres.js';
import { differential } from '../support/differential.js';

describe('the PostgreSQL pipe, beside the memory pipe,', () => {
  const server = usePostgres({ args: ['-c', 'fsync=off'] });
  differential(() => new PostgresPipe(server.url));
});
