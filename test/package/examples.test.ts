import { expect } from 'chai';
import { chromium, type Browser, type Page } from 'playwright-core';
import { needs, which } from '../servers/installed.js';
import { useRedis } from '../servers/redis.js';
import { eventually, useInstances } from '../support/instances.js';
import { killPrograms, startNode, succeeds } from '../support/programs.js';

const STORY = [
  'heard    order.paid for order 1',
  'heard    order.paid for order 2',
  'heard    order.paid for order 3',
  'sent     invoice 1 to ada@example.com, due 2030-01-31 (attempt 1)',
  'retrying invoice 2: the mail server is busy',
  'sent     invoice 2 to grace@example.com, due 2030-01-31 (attempt 2)',
  'retrying invoice 3: "no address" is not an email address',
  'retrying invoice 3: "no address" is not an email address',
  'gave up  on invoice 3',
  'dead letter: invoice 3, after 3 attempts: "no address" is not an email address',
];

describe('examples/', () => {
  afterEach(killPrograms);
  const orders = async (NOTICES_URL) =>
    (await succeeds(startNode(['examples/orders.js'], { env: { NOTICES_URL } }))).split('\n').toSorted();

  it('orders.js runs with no server, and exits', async () => {
    expect(await orders(undefined)).to.deep.equal(STORY.toSorted());
  });

  describe('export.js, in a browser', () => {
    let browser: Browser | undefined;
    let page: Page;
    before(async function () {
      needs(this, which('chromium'), 'Chromium', 'apt-get install chromium');
      browser = await chromium.launch({ executablePath: which('chromium')!, args: ['--disable-gpu', '--disable-quic'] });
      page = await browser.newPage();
    });
    after(() => browser?.close());
    beforeEach(async () => {
      const program = startNode(['examples/export.js']);
      await program.prints('http://');
      await page.goto(program.lines[0]!.slice('Open '.length));
    });

    it('shows progress, cancels an export, and says so when a request fails', async () => {
      const says = (text: string) => page.waitForSelector(`#problem:has-text("${text}")`);
      await page.goto(`${page.url()}?export=unknown`);
      await says('Could not follow the export');
      await page.route('**/start', (route) => route.fulfill({ status: 500, body: '<b>No broker</b>' }), { times: 1 });
      await page.click('#start');
      await says('Could not start the export: <b>No broker</b>');

      await page.click('#start');
      await page.waitForFunction('bar.value > 0 && !cancel.disabled && (cancel.click(), true)');
      await page.waitForSelector('#state:text-is("cancelled")');
      expect(await page.evaluate('bar.value')).to.be.below(1);
      expect(await page.textContent('#problem')).to.equal('');

      await page.route('**/cancel/*', (route) => route.abort(), { times: 1 });
      await page.click('#start');
      await page.waitForFunction('!cancel.disabled && (cancel.click(), true)');
      await says('Could not cancel the export');
    });

    it('goes on after a reload and a lost connection, with each line of the log once, and serves the result', async () => {
      await page.click('#start');
      await page.waitForSelector('#log:has-text("Exported 10 of")');
      // The first stream after the reload ends before its fourth line.
      await page.route(
        '**/events/*',
        async (route) => {
          const whole = await (await route.fetch()).text();
          await route.fulfill({ contentType: 'text/event-stream', body: `retry: 10\n\n${whole.slice(0, whole.indexOf('id: 3\n'))}` });
        },
        { times: 1 },
      );
      await page.reload();
      await page.waitForSelector('#download:visible');
      const lines = Array.from({ length: 10 }, (_, index) => `Exported ${10 * (index + 1)} of 100 orders\n`);
      expect([await page.textContent('#log'), await page.textContent('#problem')]).to.deep.equal([lines.join(''), '']);
      expect(await page.evaluate('fetch(download.href).then((answer) => answer.text())')).to.match(
        /^order,total\n1,9.99\n[^]*\n100,999.00$/,
      );
    });
  });

  describe('on Redis', () => {
    const server = useRedis();
    const open = useInstances();

    it('orders.js tells the same story each time', async () => {
      expect([await orders(server.url), await orders(server.url)]).to.deep.equal([STORY.toSorted(), STORY.toSorted()]);
    });

    it('checkout.js charges once through kill -9, and then ships, or refunds at its deadline', async () => {
      const run = (...args: string[]) => startNode(['examples/checkout.js', ...args], { env: { NOTICES_URL: server.url } });
      const notices = open({ url: server.url, namespace: 'checkout-example' });
      const [first, approved] = [run('work'), run('order', 'order-1')];
      await eventually(async () => expect((await notices.status('checkouts', 'order-1'))?.state).to.equal('delayed'));
      first.child.kill('SIGKILL');
      await succeeds(run('approve', 'order-1'));
      const [second, late] = [run('work'), run('order', 'order-2', '0.1')];
      expect(await succeeds(approved)).to.include('order-1 was approved');
      expect((await late.ended).stderr).to.include('not approved in time');
      await second.prints('gave up on order-2');
      expect([...first.lines, ...second.lines].filter((line) => /^(charged|shipped|refunded)/.test(line))).to.have.members([
        'charged 2500 cents for order-1',
        'shipped order-1',
        'charged 2500 cents for order-2',
        'refunded charge-of-order-2',
      ]);
    });

    it('worker.js handles what producer.js sends, and exits on SIGINT', async () => {
      const env = { NOTICES_URL: server.url };
      const worker = startNode(['examples/worker.js'], { env });
      await worker.prints('is waiting');
      await succeeds(startNode(['examples/producer.js', '3'], { env }));
      for (const id of [1, 2, 3])
        await Promise.all([worker.prints(`sent invoice ${id}`), worker.prints(`heard order.paid for order ${id}`)]);
      worker.child.kill('SIGINT');
      expect(await worker.ended).to.include({ code: 0, stderr: '' });
    });
  });
});
