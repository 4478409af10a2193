import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect } from 'chai';
import { NoticesError, type Notices } from '../../lib/index.js';
import { freePort } from '../servers/ports.js';
import { PHONE, useBrowser } from './browser.js';
import { altered, bury, numbered, useNotices } from './fixtures.js';

describe('what the dashboard says and does', function () {
  this.timeout(120_000);
  const tab = useBrowser();
  const { open, sees, loses, button, link, confirm, row, tile } = tab;
  let notices: Notices;
  useNotices((fresh) => (notices = fresh));
  const payloads = (messages) => messages.map((message) => message.payload());
  const names = () => tab.page.locator('tbody th a').allTextContents();

  it('keeps a selection from page to page, and counts it', async () => {
    await bury(notices, 'q', numbered(27));
    await open(notices, '#queue=q&show=dead');
    await row('{"n":3}').getByRole('checkbox').check();
    await button('Next').click();
    await row('{"n":26}').getByRole('checkbox').check();
    await sees('2 selected');
    await button('Redrive selected').click();
    await sees('Redrove 2 dead letters.');
    expect(payloads(await notices.peek('q'))).to.deep.equal([{ n: 3 }, { n: 26 }]);
  });

  it('names the count before it deletes all, and spares those that die meanwhile', async () => {
    const [first] = await bury(notices, 'q', numbered(3));
    await open(notices, '#queue=q&show=dead');
    await sees('{"n":2}');
    await button('Delete all').click();
    await sees('Delete 3 dead letters of q?');
    await notices.purgeDeadLetters('q', { ids: [first!] });
    await bury(notices, 'q', ['late']);
    await confirm('Delete');
    await sees('Deleted 2 dead letters.');
    expect(payloads(await notices.deadLetters('q'))).to.deep.equal(['late']);
  });

  it('says that a change may have been applied when the answer of the broker or of the server is lost', async () => {
    await bury(notices, 'q', ['one', 'two']);
    const redrive = (name, options) => notices.redrive(name, options).then(() => Promise.reject(new NoticesError('UNAVAILABLE', 'stall')));
    await open(altered(notices, { redrive }), '#queue=q&show=dead');
    await row('"one"').getByRole('checkbox').check();
    await button('Redrive selected').click();
    await sees('may have been applied');
    await loses('"one"');
    await button('Refresh').click();
    await loses('may have been applied');

    await tab.page.route('**/api/redrive*', (route) => route.fulfill({ status: 504, body: 'Gateway Timeout' }));
    await row('"two"').getByRole('checkbox').check();
    await button('Redrive selected').click();
    await sees('may have been applied');
  });

  it('does not call a list empty while its count says otherwise', async () => {
    await notices.queueMany('keyed', numbered(60), { key: 'k' });
    await notices.dequeue('keyed');
    await open(altered(notices, { peek: async () => [] }), '#queue=keyed');
    await sees(/59 .* cannot be listed/);
    expect(await tab.page.getByText('No messages are waiting').count()).to.equal(0);

    await tab.page.evaluate('location.hash = "queue=q&show=dead"');
    await sees('No dead letters.');
    await bury(notices, 'q', numbered(4));
    await sees('The count is now 4. Refresh');
    expect(await tab.page.getByText('No dead letters.').count()).to.equal(0);
  });

  it('shows all of a burst in the tail, and holds up no other tab with seven tails open', async () => {
    await open(notices, '#tail=a');
    await sees('Listening');
    const others: (typeof tab.page)[] = [];
    for (let count = 0; count < 6; count++) {
      others.push(await tab.page.context().newPage());
      await others[count]!.goto(tab.page.url());
      await others[count]!.getByText('Listening').waitFor();
    }
    await Promise.all(numbered(61).map((payload) => notices.publish('a', payload)));
    for (const page of [tab.page, ...others]) await page.getByText('61 heard.').waitFor();
    expect(await tab.page.locator('.rows li').count()).to.equal(61);
  });

  it('keeps the filter, sort and page through Back and reload', async () => {
    await Promise.all(numbered(60).map(({ n }) => notices.queueMany(`q${n}`, numbered(n + 1))));
    await notices.queue('other', 1);
    await open(notices);
    await tab.page.getByRole('searchbox').fill('q');
    await button('Waiting').click();
    await button('Next').click();
    await sees('51–60 of 60');
    await link('q9').click();
    await sees('{"n":9}');
    await tab.page.goBack();
    await sees('51–60 of 60');
    await tab.page.reload();
    await sees('51–60 of 60');
    expect((await names())[0]).to.equal('q9');

    await tab.page.evaluate('location.hash = "queue=q59"');
    await sees('1–25 of 60');
    await button('Next').click();
    await sees('26–50 of 60');
    await tab.page.reload();
    await sees('26–50 of 60');
  });

  it('shows that a long queue is growing, and sorts by that', async () => {
    let growing = 5000;
    const stats = async (name) => ({ waiting: name === 'growing' ? (growing += 4) : 9000, processing: 0, delayed: 0, dead: 0 });
    await open(altered(notices, { stats }), '', { queues: ['flat', 'growing'] });
    await row('growing')
      .getByText(/^\+[\d.]+\/s$/)
      .waitFor();
    expect((await row('growing').locator('path.waiting').boundingBox())!.height).to.be.above(10);
    await button('Trend').click();
    await tab.page.locator('tbody tr:first-child').getByText('growing').waitFor();
  });

  it('sorts the names it was given, and ignores spaces round the filter', async () => {
    await open(notices, '', { queues: ['mail', 'video', 'audio'] });
    await sees('3 queues');
    expect(await names()).to.deep.equal(['audio', 'mail', 'video']);
    await tab.page.getByRole('searchbox').fill('mail ');
    await sees('1 queue');
  });

  it('can be read at the width of a phone', async () => {
    await bury(notices, 'q', [1]);
    await tab.page.setViewportSize(PHONE);
    async function expectInView(selector: string, leastWidth = 30) {
      await tab.page.locator(selector).waitFor();
      const { x, width } = (await tab.page.locator(selector).boundingBox())!;
      expect([width >= leastWidth, x + width <= PHONE.width], selector).to.deep.equal([true, true]);
    }
    await open(notices);
    await expectInView('.spark');
    await tab.page.evaluate('location.hash = "queue=q&show=dead"');
    await expectInView('summary time');
    await expectInView('summary .badge');
    await tab.page.evaluate('location.hash = "tail=a"');
    await sees('Listening');
    await notices.publish('a', 'x'.repeat(100));
    await expectInView('summary code', 250);
  });

  it('tells a visitor who is refused what to do', async () => {
    await open(notices, '', { authorize: () => false });
    expect(await tab.page.locator('body').innerText()).to.match(/^You are not authorized\. Sign in/);
  });

  it("tells a visitor with the wrong token to open the command's URL", async () => {
    const command = spawn(process.execPath, ['dist/lib/cli/main.js', 'dashboard', '--url', `redis://127.0.0.1:${await freePort()}`]);
    try {
      const [url] = await once(command.stdout, 'data');
      await tab.page.goto(`${String(url).trim()}x`);
      expect(await tab.page.locator('body').innerText()).to.match(/^The token is missing or wrong\. Open the whole URL/);
    } finally {
      command.kill();
    }
  });

  it('says once that a login has expired, and carries on when it is renewed', async () => {
    let signedIn = true;
    await notices.queue('q', 'first');
    const authorize = (request, response) =>
      signedIn ||
      !(request.url.includes('login') ? response.end('<h1>Sign in</h1>') : response.writeHead(302, { location: 'login' }).end());
    await open(notices, '#queue=q', { authorize });
    await tile('waiting', '1');
    signedIn = false;
    const refused = tab.page.waitForResponse(/api\/waiting/);
    await button('Refresh').click();
    await refused;
    await sees('Your login may have expired');
    await tab.page.locator('.state.unknown').waitFor();
    expect(await tab.page.getByText('Your login may have expired').count()).to.equal(1);
    signedIn = true;
    await loses('Your login may have expired');
  });
});
