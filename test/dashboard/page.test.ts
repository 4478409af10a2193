import axe from 'axe-core';
import { expect } from 'chai';
import { createDashboard, type DashboardOptions } from '../../lib/dashboard/index.js';
import { createNotices, NoticesError, type Notices } from '../../lib/index.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { useBrowser } from './browser.js';
import { altered, bury, buryWithCauses, numbered } from './fixtures.js';

describe('the dashboard in Chromium', function () {
  this.timeout(120_000);
  const tab = useBrowser();
  const { serve, sees, button, tile } = tab;
  let page: typeof tab.page;
  let notices: Notices;
  beforeEach(() => {
    page = tab.page;
    notices = createNotices('memory://');
    notices.on('dead', () => {});
  });
  afterEach(() => notices.close({ timeoutMs: 0 }));
  const open = (hash = '', options?: Partial<DashboardOptions>, on = notices) => tab.open(on, hash, options);

  it('shows every queue, and keeps the counts and the plot live', async () => {
    await bury(notices, 'mail', numbered(3));
    await notices.queueMany('mail', numbered(5));
    await notices.dequeue('mail');
    await notices.queueMany('mail', numbered(2), { delayMs: 600_000 });
    await open();
    await tile('waiting', '4');
    expect((await page.locator('tbody td.number').allTextContents()).slice(0, 4)).to.deep.equal(['4', '1', '2', '3']);
    await notices.queueMany('video', numbered(1200));
    await tile('waiting', '1,204');
    expect(await page.getByRole('rowheader').allTextContents()).to.deep.equal(['mail', 'video']);
    const plot = (await page.locator('.u-over').boundingBox())!;
    await page.mouse.move(plot.x + plot.width - 1, plot.y + 20);
    await page.locator('.u-legend').getByText('1,204').waitFor();
  });

  it('pages, filters and sorts 1,000 queues', async () => {
    await Promise.all(numbered(1000).map(({ n }) => notices.queueMany(`q${n}`, n === 777 ? [1, 2] : [1])));
    await open('', { refreshMs: 5000 });
    await sees('1–50 of 1,000');
    expect(await page.getByRole('rowheader').count()).to.equal(50);
    await button('Last').click();
    await sees('951–1,000 of 1,000');
    await button('Waiting').click();
    await page.locator('tbody tr:first-child').getByText('q777').waitFor();
    await page.getByRole('searchbox').fill('Q99');
    await sees('11 queues');
  });

  it('shows unknown, not zero, and opens by name a queue that the broker cannot list', async () => {
    await notices.queue('hidden', 1);
    const unsupported = (what) => () => Promise.reject(new NoticesError('UNSUPPORTED', `It cannot ${what}.`));
    const limited = { queues: unsupported('list'), peek: unsupported('peek'), stats: async () => ({ waiting: 1 }) };
    await open('', {}, altered(notices, limited));
    await sees('cannot list its queues');
    await page.getByRole('searchbox').fill('hidden');
    await page.getByRole('link', { name: 'Open hidden' }).click();
    await sees('It cannot peek.');
    await tile('waiting', '1');
    expect((await page.locator('.tiles dd').allTextContents()).slice(0, 4)).to.deep.equal(['1', 'unknown', 'unknown', 'unknown']);
  });

  it('says so when the counts cannot be read, though the link is up', async () => {
    const stats = () => Promise.reject(new NoticesError('UNAVAILABLE', 'The broker made no progress.'));
    await open('', { queues: ['q'] }, altered(notices, { stats }));
    await page.getByRole('alert').getByText('made no progress').waitFor();
  });

  it("shows a dead letter's error with its name, code and causes", async () => {
    await buryWithCauses(notices, 'q');
    await open('#queue=q&show=dead');
    await page.getByText('"charge"').click();
    await sees('Stack');
    expect(await page.locator('.facts').innerText()).to.match(
      /RangeError: card declined \(code 0\)\s+Caused by\s+TypeError: no reply\s+Caused by\s+Error: reset \(code ECONNRESET\)/,
    );
  });

  it('pages through dead letters, and deletes only what was confirmed', async () => {
    const ids = await bury(notices, 'q', numbered(26));
    await open('#queue=q&show=dead');
    await sees('1–25 of 26');
    await button('Next').click();
    await page.getByText('{"n":25}').click();
    await sees('Error: card declined');
    expect(await page.locator('details').innerText())
      .to.include(ids[25])
      .and.include('1 attempt')
      .and.include('"n": 25')
      .and.include('fixtures.ts');

    await button('Delete all').click();
    await button('Cancel').click();
    await page.getByRole('checkbox', { name: 'Select all' }).check();
    await button('Delete selected').click();
    await button('Delete').click();
    await sees('Deleted 1 dead letter.');
    await sees('{"n":0}');
    expect((await notices.deadLetters('q')).map(({ id }) => id)).to.deep.equal(ids.slice(0, 25));

    await button('Redrive all').click();
    await button('Redrive').click();
    await sees('No dead letters.');
    await page.getByRole('link', { name: 'Waiting' }).click();
    await sees('{"n":24}');
  });

  it('can be worked by keyboard alone', async () => {
    const ids = await bury(notices, 'mail', numbered(2));
    await open();
    async function press(target, key: string) {
      await target.waitFor();
      for (let tabs = 0; !(await target.evaluate((element) => element.matches(':focus'))); tabs++) {
        expect(tabs).to.be.below(30);
        await page.keyboard.press('Tab');
      }
      await page.keyboard.press(key);
    }
    await press(page.getByRole('link', { name: 'mail' }), 'Enter');
    await press(page.getByRole('link', { name: 'Dead letters' }), 'Enter');
    await press(button('Delete all'), 'Enter');
    await press(button('Cancel'), 'Escape');
    await press(page.getByRole('checkbox', { name: ids[1]! }), 'Space');
    await press(button('Redrive selected'), 'Enter');
    await sees('Redrove 1 dead letter.');
    expect((await notices.peek('mail')).map(({ id }) => id)).to.deep.equal([ids[1]]);
    expect(await notices.stats('mail')).to.include({ dead: 1 });
  });

  it('passes an accessibility audit, light and dark', async () => {
    await bury(notices, 'q', numbered(1));
    await open('', { refreshMs: 60_000 });
    await page.evaluate(axe.source);
    const backgrounds = new Set();
    async function audit() {
      for (const colorScheme of ['light', 'dark'] as const) {
        await page.emulateMedia({ colorScheme });
        backgrounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
        const { violations } = await page.evaluate<axe.AxeResults>('axe.run()');
        expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0]!.html}`)).to.deep.equal([]);
      }
    }
    await tile('dead', '1');
    await audit();
    await page.evaluate('location.hash = "queue=q&show=dead"');
    await page.locator('summary').click();
    await audit();
    await notices.schedule('s', { queue: 'q', everyMs: 600_000 });
    await notices.bind('a.*', 'q');
    await notices.pauseQueue('q');
    const id = await notices.queue('q', 1, { track: true });
    const places = { 'queue=q&show=errors': 'Redrive group', 'schedules=': 'Run now', 'bindings=': 'Add', [`queue=q&id=${id}`]: 'Run now' };
    for (const [place, control] of Object.entries(places)) {
      await page.evaluate(`location.hash = "${place}"`);
      await button(control).waitFor();
      await audit();
    }
    expect(backgrounds.size).to.equal(2);
  });

  it('tails a pattern, and explains a bad one', async () => {
    await open('#tail=');
    await page.getByRole('textbox').fill('order:*');
    await page.keyboard.press('Enter');
    await sees('wildcard inside');
    await page.getByRole('textbox').fill('order.*');
    await page.keyboard.press('Enter');
    await sees('Listening');
    await notices.publish('user.made', 1);
    await notices.publish('order.paid', { total: 10n, at: new Date(0) });
    await sees('total: 10n, at: 1970-01-01T00:00:00.000Z');
    await button('Pause').click();
    await button('Resume').waitFor();
    await notices.publish('order.sent', 2);
    await sees('2 heard, 1 not shown');
    expect(await page.locator('.channel').allTextContents()).to.deep.equal(['order.paid']);
  });

  it('keeps names, payloads and errors as text', async () => {
    const markup = '</script><img src=x onerror=alert(1)>&a=%2F/../?\u202e';
    const shown = markup.replace('\u202e', '\\u202e');
    await bury(notices, markup, [markup], markup);
    await open('', { title: markup });
    await page.getByRole('link', { name: shown }).click();
    await page.getByRole('link', { name: 'Dead letters' }).click();
    await page.locator('summary').click();
    await page.locator('.detail').waitFor();
    expect(await page.locator('h1, summary .clip').allTextContents()).to.deep.equal([shown, shown, `"${shown}"`]);
    expect(await page.locator('img').count()).to.equal(0);
  });

  it('offers no change when read-only', async () => {
    await bury(notices, 'q', [1]);
    await open('#queue=q&show=dead', { readOnly: true });
    await sees('card declined');
    await sees('Limits: none');
    expect(await page.getByRole('button').allTextContents()).to.deep.equal(['Find key', 'Find', 'Refresh']);
  });

  it('gives nothing to a page of another origin, even for an authorized visitor', async () => {
    await bury(notices, 'q', [1]);
    const statuses: number[] = [];
    const dashboard = createDashboard(notices, { authorize: () => true });
    const origin = await serve((request, response) => {
      response.setHeader('access-control-allow-origin', '*').on('finish', () => statuses.push(response.statusCode));
      dashboard(request, response);
    });
    await page.goto(
      await serve((_, response) => response.setHeader('content-type', 'text/html').end(`<iframe src="${origin}/"></iframe>`)),
    );
    const outcomes = await page.evaluate(`Promise.allSettled([
      fetch('${origin}/api/dead?queue=q'),
      fetch('${origin}/api/delete?queue=q&all=true', { method: 'POST' }),
      fetch('${origin}/api/delete?queue=q&all=true', { method: 'POST', headers: { 'x-notices-dashboard': '1' } }),
    ]).then((all) => all.map(({ status }) => status))`);
    expect(outcomes).to.deep.equal(['rejected', 'rejected', 'rejected']);
    expect(statuses).to.deep.equal([403, 403, 403, 403]);
    expect(await notices.stats('q')).to.include({ dead: 1 });
    // The refused frame is reported on the console.
    tab.faults = tab.faults.filter((fault) => !fault.includes('frame-ancestors'));
  });

  describe('on Redis', () => {
    const redis = useRedis();

    it('says so while the broker is down', async () => {
      const proxy = await startProxy(redis.port);
      try {
        notices = createNotices(`redis://127.0.0.1:${proxy.port}`);
        notices.on('error', () => {});
        await notices.queue('q', 1);
        await open();
        await tile('waiting', '1');
        proxy.refuse();
        await page.getByRole('alert').getByText('The broker is down.').waitFor();
        proxy.restore();
        await notices.queue('q', 2);
        await tile('waiting', '2');
        await page.getByRole('alert').first().waitFor({ state: 'detached' });
      } finally {
        await proxy.close();
      }
    });
  });
});
