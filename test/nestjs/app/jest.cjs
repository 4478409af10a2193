const { Test } = require('@nestjs/testing');
const { NOTICES, NoticesModule } = require('notices/nestjs');
const { createTestNotices } = require('notices/testing');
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

test('a test instance takes the place of the real one', async () => {
  const notices = createTestNotices();
  const app = await Test.createTestingModule({ imports: [NoticesModule.forRoot({ url: 'memory://' })], providers: [Database, Invoices] })
    .overrideProvider(NOTICES)
    .useValue(notices)
    .compile();
  await app.init();
  const id = await notices.queue('invoices', 'slow', { delayMs: 86_400_000, track: true });
  await notices.advance(86_400_000);
  expect(await notices.result('invoices', id, { timeoutMs: 0 })).toBe(true);
  await app.close();
  expect([notices.sent('audit'), notices.health().state]).toStrictEqual([[{ payload: 'closed' }], 'closed']);
});
