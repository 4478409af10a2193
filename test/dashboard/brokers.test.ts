import { connect } from 'amqplib';
import { expect } from 'chai';
import { createNotices, type Notices } from '../../lib/index.js';
import { useCluster } from '../servers/cluster.js';
import { freePort } from '../servers/ports.js';
import { usePostgres } from '../servers/postgres.js';
import { startProxy, type Proxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { startSqs, type SqsServer } from '../servers/sqs.js';
import { useBrowser } from './browser.js';
import { ask, bury, numbered, reaches, startOrder } from './fixtures.js';

describe('the dashboard in Chromium, on', function () {
  this.timeout(90_000);
  const tab = useBrowser();
  const { open, sees, loses, button, link, confirm, row, tile } = tab;
  let notices: Notices;
  let proxy: Proxy | undefined;
  function start(options) {
    notices = createNotices(options);
    notices.on('error', () => {});
    notices.on('dead', () => {});
  }
  afterEach(async () => {
    await notices.close({ timeoutMs: 0 }).catch(() => {});
    await proxy?.close();
    proxy = undefined;
  });

  /** What every broker can do: bind a queue, then redrive one error's dead letters and delete the rest. */
  async function bindAndClear() {
    await bury(notices, 'mail', numbered(2), 'mailbox full');
    await bury(notices, 'mail', ['other'], 'no such user');
    await open(notices, '#bindings=', { refreshMs: 500 });
    await tab.page.getByLabel('Channel pattern').fill('user.*');
    await tab.page.getByLabel('Queue', { exact: true }).fill('mail');
    await button('Add').click();
    await row('user.*').getByRole('link').click();
    await link('By error').click();
    await row('mailbox full').getByRole('button').click();
    await confirm('Redrive');
    await sees('Redrove 2 dead letters.');
    await link('Dead letters').click();
    await sees('"other"');
    await button('Delete all').click();
    await confirm('Delete');
    await sees('Deleted 1 dead letter.');
    await tile('waiting', '2');
    await tile('dead', '0');
    expect(await notices.bindings()).to.deep.equal([{ pattern: 'user.*', queue: 'mail' }]);
  }

  /** What a broker that is its own store adds. */
  async function pauseAndRunNow() {
    await button('Pause').click();
    await sees('Paused until it is resumed.');
    const id = await notices.queue('mail', 'later', { delayMs: 600_000, track: true });
    await link('Delayed').click();
    await tab.page.getByText('"later"').click();
    await link(id).click();
    await button('Run now').click();
    await sees(/^waiting$/);
    await link('mail').click();
    await button('Resume').click();
    await loses('Paused until');
    notices.work('mail', () => {});
    await tile('finished', /^[\d.]*[1-9][\d.]*\/s$/);
    await tile('oldest', 'none');
    await notices.result('mail', id);
  }

  /** Finds a customer's flow by its tag, reads its story, visits a child, and sends the event that ends it. */
  async function followOrder(options) {
    start(options);
    const id = await startOrder(notices);
    await open(notices, '#queue=orders&show=history&find.tag=customer:42', { refreshMs: 300 });
    await link(id).click();
    for (const text of ['"order": 4821', 'In “charge”', 'card, attempt 2', '2 done']) await sees(text);
    await tab.page.locator('.children a').first().click();
    await sees('"label for box"');
    await link(id).click();
    await tab.page.getByLabel('Payload, as JSON').fill('{"by":"ada"}');
    await button('Send event').click();
    await sees('{"approvedBy":"ada"}');
    await sees('"shipped"');
  }

  async function expectNoStore() {
    await tile('failed', 'unknown');
    await tile('oldest', 'unknown');
    await link('Running').click();
    await sees(/listing running messages/);
    await sees('Limits: none');
    expect(await tab.page.getByRole('button').allTextContents()).to.deep.equal(['Refresh']);
    await link('Schedules').click();
    await sees('store');
  }

  async function expectMissing(url: string) {
    start(url);
    await open(notices, '#queue=emials');
    await sees('no queue of this name');
    await sees('As of');
    expect(await tab.page.locator('.count').count()).to.equal(0);
    expect(await notices.activity('emials')).to.include({ exists: false });
  }

  for (const [name, useServer] of Object.entries({ Redis: useRedis, PostgreSQL: usePostgres })) {
    describe(name, () => {
      const server = useServer();
      it('shows and controls a queue', async () => {
        start(server.url);
        await bindAndClear();
        await pauseAndRunNow();
      });

      it("tells a message's story", () => followOrder(server.url));

      it('gives the age of messages that wait behind their key', async () => {
        start(server.url);
        await notices.queueMany('keyed', numbered(200), { key: 'k' });
        await notices.dequeue('keyed');
        await open(notices);
        await tile('oldest', /^[\d,]+ m?s$/);
        const { text } = await ask(new URL('metrics?token=secret', tab.page.url()).href);
        expect(Number(/oldest_waiting_seconds\{queue="keyed"\} (.+)/.exec(text)![1])).to.be.above(0);
      });
    });
  }

  describe('Redis Cluster', () => {
    const cluster = useCluster();
    it("tells a message's story", () => followOrder(cluster.url));
  });

  describe('SQS', () => {
    let sqs: SqsServer;
    before(async () => void (sqs = await startSqs()));
    after(() => sqs.stop());
    const store = useRedis();

    it("tells a message's story, with a store", () => followOrder({ url: sqs.url, store: store.url }));

    it('shows and controls a queue, and offers nothing that it cannot do', async () => {
      start(sqs.url);
      await bindAndClear();
      await expectNoStore();
    });

    it('says that a mistyped queue does not exist, and does not make it', () => expectMissing(sqs.url));
  });

  describe('RabbitMQ', () => {
    const rabbit = useVirtualHost();
    const store = useRedis();

    it("tells a message's story, with a store", () =>
      followOrder({ url: `${rabbit.url}?management=${rabbit.managementUrl}`, store: store.url }));

    it('shows and controls a queue, and offers nothing that it cannot do', async () => {
      start(`${rabbit.url}?management=${rabbit.managementUrl}`);
      await bindAndClear();
      await expectNoStore();
      await link('Queues').click();
      await link('mail').waitFor();
    });

    it('says that a redrive whose answer was lost may have been applied, and drops the error on reconnecting', async () => {
      proxy = await startProxy(rabbit.port);
      start({ url: rabbit.url.replace(String(rabbit.port), String(proxy.port)), sendTimeoutMs: 4000 });
      await bury(notices, 'stalled', ['stuck']);
      await open(notices, '#queue=stalled&show=dead');
      await row('"stuck"').getByRole('checkbox').check();
      proxy.dropReplies();
      await button('Redrive selected').click();
      await sees('may have been applied');
      proxy.refuse();
      await sees('The broker is down.');
      proxy.restore();
      await tab.page.locator('.state.connected').waitFor();
      await tab.page.locator('.banner, p.failure').first().waitFor({ state: 'detached' });
    });

    /** Sends as another program would, with no timestamp. */
    async function sendForeign(send: (channel) => void) {
      const connection = await connect(rabbit.url);
      const channel = await connection.createConfirmChannel();
      send(channel);
      await channel.waitForConfirms();
      await connection.close();
    }

    it('says that the store is down, and still counts', async () => {
      start({ url: rabbit.url, store: `redis://127.0.0.1:${await freePort()}`, sendTimeoutMs: 600_000 });
      await notices.queue('stored', 1);
      await open(notices, '#queue=stored');
      await tile('waiting', '1');
      await sees('The store cannot be read');
    });

    it('deletes only the ticked one of dead letters that share an id', async () => {
      start(rabbit.url);
      await bury(notices, 'twins', ['ours']);
      await sendForeign((channel) => {
        for (const text of ['first', 'second', 'third']) channel.sendToQueue('twins', Buffer.from(text), { messageId: 'same' });
      });
      for (let left = 3; left > 0; left--) await (await notices.dequeue('twins', { waitMs: 20_000 }))!.reject('no');
      await open(notices, '#queue=twins&show=dead');
      await row('"third"').getByRole('checkbox').check();
      expect(await tab.page.locator('.rows :checked').count()).to.equal(1);
      await button('Delete selected').click();
      await confirm('Delete');
      await sees('Deleted 1 dead letter.');
      expect((await notices.deadLetters('twins')).map((letter) => letter.payload())).to.deep.equal(['ours', 'first', 'second']);
    });

    it('invents no time for a message that has none', async () => {
      start(rabbit.url);
      await notices.queue('foreign', 'ours');
      await sendForeign((channel) => channel.sendToQueue('foreign', Buffer.from('theirs')));
      await open(notices, '#queue=foreign');
      await row('"theirs"').waitFor();
      expect([await row('"ours"').locator('time').count(), await row('"theirs"').locator('time').count()]).to.deep.equal([1, 0]);
    });

    it('says that a mistyped queue does not exist, and does not make it', () => expectMissing(rabbit.url));

    it('takes a tail that was opened during an outage live, and shows long numbers as written', async () => {
      proxy = await startProxy(rabbit.port);
      start(rabbit.url.replace(String(rabbit.port), String(proxy.port)));
      await notices.ready();
      proxy.refuse();
      await reaches(notices, 'disconnected');
      await open(notices, '#tail=order.*');
      await sees('The broker is down.');
      proxy.restore();
      await sees('Listening');
      await sendForeign((channel) => channel.publish('notices:channels', 'order.paid', Buffer.from('{"id":9007199254740993}')));
      await sees('{"id":9007199254740993}');
    });
  });
});
