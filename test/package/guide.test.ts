import { expect } from 'chai';
import { usePostgres } from '../servers/postgres.js';
import { useRedis } from '../servers/redis.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { failure, useInstances } from '../support/instances.js';
import { killPrograms, startNode, succeeds, type Program } from '../support/programs.js';
import { examplesIn, printsOf } from './examples.js';

const marked = (page: string, mark: string): string[] => examplesIn(page).flatMap((example) => (example.mark === mark ? example.code : []));

function startExample(code: string, urls: Record<string, string>): Program {
  const withOurServers = code.replace(/\b(?:redis|amqp|postgres):\/\/[^']+/g, (url) => urls[url] ?? expect.fail(`No server for ${url}`));
  return startNode(['--input-type=module', '-e', withOurServers]);
}

async function assertPrints(program: Program, code: string): Promise<void> {
  const texts = printsOf(code);
  expect(texts).to.have.length.above(0);
  const printed = Promise.all(texts.map((text) => program.prints(text)));
  await Promise.race([printed, succeeds(program).then(() => printed)]);
  program.child.kill('SIGKILL');
  expect((await program.ended).stderr).to.equal('');
}

async function assertHeard([listening, sending]: string[], urls: Record<string, string>): Promise<void> {
  const listener = startExample(listening!, urls);
  await listener.prints('listening');
  await succeeds(startExample(sending!, urls));
  await assertPrints(listener, listening!);
}

describe('the examples that need more than docs.test.ts gives them', () => {
  afterEach(killPrograms);

  describe('README.md', () => {
    const redis = useRedis();

    it('hears an object in another process, and handles its message', () =>
      assertHeard(marked('README.md', 'needs the other process'), { 'redis://localhost:6379': redis.url }));
  });

  describe('docs/guide/broadcasts.md', () => {
    const rabbitmq = useVirtualHost();

    it('broadcasts between two processes on RabbitMQ', () =>
      assertHeard(marked('docs/guide/broadcasts.md', 'needs RabbitMQ'), { 'amqp://localhost': rabbitmq.url }));
  });

  describe('docs/guide/flows.md', () => {
    const open = useInstances();

    it('takes the money again when a refunded order is redriven', async () => {
      const { code } = examplesIn('docs/guide/flows.md')[0]!;
      const charges = new Map<string, { id: string; refunded: boolean }>();
      // As a payment service does, it answers a key that it knows with the charge that it made then.
      const cards = {
        charge: (_order, key: string) => charges.get(key) ?? charges.set(key, { id: key, refunded: false }).get(key),
        refund: (id: string) => void (charges.get(id)!.refunded = true),
        countRefunds: () => [...charges.values()].filter(({ refunded }) => refunded).length,
      };
      const [notices, AsyncFunction] = [open(), (async () => {}).constructor as FunctionConstructor];
      notices.on('dead', () => {});
      const worker = code.slice(code.indexOf('notices.work('), code.indexOf('await notices.queue('));
      await new AsyncFunction('notices', 'cards', 'DAY', 'console', worker)(notices, cards, 86_400_000, { log: () => {} });

      await notices.queue('orders', {}, { id: 'order-7' });
      await notices.sendEvent('orders', 'order-7', 'approval', { approved: false });
      await failure(notices.result('orders', 'order-7'), 'FAILED');
      expect(await notices.redrive('orders')).to.equal(1);
      await notices.sendEvent('orders', 'order-7', 'approval', { approved: true });
      await notices.result('orders', 'order-7');
      expect([...charges.values()].map(({ refunded }) => refunded)).to.deep.equal([true, false]);
    });
  });

  describe('docs/guide/transactions.md', () => {
    const [postgres, rabbitmq] = [usePostgres(), useVirtualHost()];
    const open = useInstances();
    const page = 'docs/guide/transactions.md';
    const [sending, acknowledging] = marked(page, 'needs PostgreSQL');
    const start = (code: string) => startExample(code, { 'postgres://localhost/shop': postgres.url, 'amqp://localhost': rabbitmq.url });
    beforeEach(() => open({ url: postgres.url }).deleteQueue('invoices'));

    it('sends in a Drizzle transaction', () => assertPrints(start(sending!), sending!));

    it('acknowledges in a transaction', () => assertPrints(start(acknowledging!), acknowledging!));

    it('moves an outbox to RabbitMQ', async () => {
      start(marked(page, 'needs PostgreSQL and RabbitMQ')[0]!);
      const id = await open({ url: postgres.url }).queue('invoices', { id: 7 });
      expect((await open({ url: rabbitmq.url }).dequeue('invoices', { waitMs: 20_000 }))?.id).to.equal(id);
    });
  });
});
