import { PostgresPipe } from '../../pipes/postgres/index.js';
import { usePostgres } from '../servers/postgres.js';
import { storeContract } from '../support/store-contract.js';

for (const pooled of [false, true]) {
  describe(`the store on PostgreSQL${pooled ? ', behind PgBouncer' : ''}`, () => {
    const server = usePostgres({ pooled });
    storeContract(() => new PostgresPipe(server.url));
  });
}
