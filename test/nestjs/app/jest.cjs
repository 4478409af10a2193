const { Test } = require('@nestjs/testing');
const { NOTICES, NoticesModule } = require('notices/nestjs');
const { Database, Invoices } = require('./app.js');

test('a provider handles a message in a testing module', async () => {
  const app = await Test.createTestingModule({
    imports: [NoticesModule.forRoot({ url: 'memory://' })],
    providers: [Database, Invoices],
  }).compile();
  await app.init();
  expect(await app.get(NOTICES).request('invoices', 'quick')).toBe(true);
  await app.close();
});
