import { expect } from 'chai';
import { createDashboard } from '../../lib/dashboard/index.js';
import { createNotices, NoticesError, type Notices } from '../../lib/index.js';
import { PHONE, useBrowser } from './browser.js';
import { altered, ask, change, numbered } from './fixtures.js';

const HOURLY = { max: 1, perMs: 3_600_000 };

describe("the dashboard's keys and priorities", function () {
  this.timeout(60_000);
  const tab = useBrowser();
  const { open, sees, loses, button, link, confirm, tile } = tab;
  let notices: Notices;
  beforeEach(async () => {
    notices = createNotices('memory://');
    await notices.queueMany('q', numbered(3), { key: 'big' });
    await notices.queue('q', 'other', { key: 'small' });
  });
  afterEach(() => notices.close({ timeoutMs: 0 }));

  const card = () => tab.page.getByRole('region', { name: 'Keys' });
  const keyRow = (key: string) => card().locator('tbody tr').filter({ hasText: key });
  const control = (key: string, name: string) => keyRow(key).getByRole('button', { name, exact: true });
  const isPaused = async (options = {}) => (await notices.queueSettings('q', options)).paused;
  async function refreshes(count: number) {
    for (let left = count; left > 0; left--) await tab.page.waitForResponse(/api\/queues/);
  }

  it('lists the largest keys, with their pauses and overrides', async () => {
    await notices.dequeue('q');
    await notices.configureKey('q', 'big', { concurrency: 4, rate: HOURLY });
    await notices.pauseQueue('q', { key: 'small' });
    await open(notices, '#queue=q');
    await link('big').waitFor();
    expect(await keyRow('').locator('th > *, td:not(.actions)').allTextContents()).to.deep.equal(
      [
        ['big', '2', '1', '1 per 1 h · 4 at once'],
        ['small', 'paused', '1', '0', 'none'],
      ].flat(),
    );
  });

  it('reads the keys only on a queue page, when it opens and when asked', async () => {
    let reads = 0;
    await open(altered(notices, { keys: (name, options) => (reads++, notices.keys(name, options)) }));
    await refreshes(2);
    expect(reads).to.equal(0);
    await link('q').click();
    await link('big').waitFor();
    await notices.queue('q', 1, { key: 'new' });
    await refreshes(7);
    expect(reads).to.equal(1);
    await button('Refresh keys').click();
    await link('new').waitFor();
  });

  it('shows no list for a queue with no keys', async () => {
    await notices.queue('plain', 1);
    await Promise.all([tab.page.waitForResponse(/api\/keys/), open(notices, '#queue=plain')]);
    await refreshes(2);
    expect(await card().count()).to.equal(0);
  });

  it('offers nothing for keys on a broker without tenants', async () => {
    await open(altered(notices, { capabilities: async () => ({ ...(await notices.capabilities()), tenants: false }) }), '#queue=q');
    await button('Find').waitFor();
    await refreshes(2);
    expect([await card().count(), await button('Find key').count()]).to.deep.equal([0, 0]);
  });

  it('says why the keys cannot be read', async () => {
    await open(altered(notices, { keys: () => Promise.reject(new NoticesError('REFUSED', 'No permission.')) }), '#queue=q');
    await card().getByText('No permission.').waitFor();
  });

  it('pauses and resumes one key', async () => {
    await open(notices, '#queue=q');
    await control('big', 'Pause').click();
    await control('big', 'Resume').waitFor();
    expect([await isPaused({ key: 'big' }), await isPaused({ key: 'small' }), await isPaused()]).to.deep.equal([true, false, false]);
    await control('big', 'Resume').click();
    await control('big', 'Pause').waitFor();
    expect(await isPaused({ key: 'big' })).to.equal(false);
  });

  for (const [what, region, options] of [
    ['key', 'Keys', { key: 'big' }],
    ['queue', 'Limits', {}],
  ] as const) {
    it(`keeps a ${what} paused when the second click of a double click lands on Resume`, async () => {
      await open(notices, '#queue=q');
      const named = (name: string) => tab.page.getByRole('region', { name: region }).getByRole('button', { name }).first();
      await named('Pause').click();
      await named('Resume').hover();
      await tab.page.mouse.down({ clickCount: 2 });
      await tab.page.mouse.up({ clickCount: 2 });
      await refreshes(2);
      expect(await isPaused(options)).to.equal(true);
    });
  }

  it('flushes one key, after a question that names it and its count as it is now', async () => {
    await open(notices, '#queue=q');
    await link('big').waitFor();
    await notices.queue('q', 'later', { key: 'big', delayMs: 600_000 });
    await control('big', 'Flush').click();
    await sees('Flush 4 messages of key “big” from q?');
    await confirm('Cancel');
    await loses('Flush 4 messages');
    expect(await notices.stats('q')).to.include({ waiting: 4, delayed: 1 });
    await control('big', 'Flush').click();
    await confirm('Flush');
    await link('big').waitFor({ state: 'detached' });
    expect(await notices.stats('q')).to.include({ waiting: 1, delayed: 0 });
    await control('small', 'Flush').click();
    await confirm('Flush');
    await sees('No key has messages.');
    await sees('Flushed key “small”.');
  });

  it("lists one key's messages, by page and by state", async () => {
    await notices.queueMany('q', numbered(30).slice(3), { key: 'big' });
    await notices.queue('q', 'later', { key: 'big', delayMs: 600_000 });
    await notices.queue('q', 'not ours', { key: 'small', delayMs: 600_000 });
    await open(notices, '#queue=q');
    await link('big').click();
    await tile('waiting', '30');
    await button('Next').click();
    await sees('26–30 of 30');
    await link('Delayed').click();
    await sees('"later"');
    expect(await tab.page.locator('.rows li').count()).to.equal(1);
  });

  it('reaches a paused key that is not among the largest', async () => {
    for (const key of 'abcdefghij') await notices.queue('q', 1, { key });
    await notices.pauseQueue('q', { key: ' idle&#' });
    await open(notices, '#queue=q');
    await sees('These are the 10 largest.');
    expect(await keyRow('').count()).to.equal(10);
    await tab.page.getByLabel('Key', { exact: true }).fill(' idle&#');
    await button('Find key').click();
    await sees('This key is paused.');
    await button('Resume').click();
    await loses('This key is paused.');
    expect(await isPaused({ key: ' idle&#' })).to.equal(false);
    await button('Flush').click();
    await sees('has no messages to flush');
  });

  it('keeps a key as text, fits a phone, and offers no change when read-only', async () => {
    await notices.queue('q', 1, { key: `<img src=x>\u202e${'w'.repeat(100)}`, priority: -10 });
    await tab.page.setViewportSize(PHONE);
    await open(notices, '#queue=q', { readOnly: true });
    async function check() {
      expect(await tab.page.locator('img').count()).to.equal(0);
      expect(await tab.page.locator('main').innerText()).to.not.include('\u202e');
      expect(await tab.page.getByRole('button', { name: /Pause|Resume|Flush/ }).count()).to.equal(0);
      const tooWide = '[...document.querySelectorAll("html, .card")].filter((each) => each.scrollWidth > each.clientWidth).length';
      expect(await tab.page.evaluate(tooWide)).to.equal(0);
    }
    await sees('<img src=x>\\u202e');
    await check();
    await keyRow('<img').getByRole('link').click();
    await sees('Own limits:');
    await sees('Key “<img src=x>\\u202e');
    await check();
  });

  it('refuses a request that lost its key', async () => {
    const api = `${await tab.serve(createDashboard(notices, { authorize: () => true }))}/api`;
    for (const query of ['queue=q', 'queue=q&key='])
      for (const verb of ['pause', 'resume', 'flush']) expect((await change(`${api}/${verb}-key?${query}`)).status, verb).to.equal(400);
    for (const path of ['key?queue=q', 'waiting?queue=q&key=', 'dead?queue=q&key=big'])
      expect((await ask(`${api}/${path}`)).status, path).to.equal(400);
    expect([await notices.length('q'), await isPaused()]).to.deep.equal([4, false]);
  });

  it('shows keyConcurrency, and the keys that wait for their rate', async () => {
    await notices.queue('q', 'second', { key: 'small' });
    await notices.configureQueue('q', { keyConcurrency: 2, keyRate: HOURLY });
    notices.work('q', () => {});
    await open(notices);
    await tab.row('key at rate limit').getByRole('link').click();
    await sees('1 per 1 h for each key · 2 at once for each key');
    await sees(/Key “(big|small)” is at its rate limit of 1 per 1 h\..* Also at their limits: “(big|small)”\./);
  });

  it('shows a priority that is not 0', async () => {
    for (const priority of [-2, 0, 7]) await notices.queue('ranked', 'job', { priority });
    await open(notices, '#queue=ranked');
    await tab.page.getByText('priority -2').click();
    expect(await tab.page.locator('.badge', { hasText: 'priority' }).allTextContents()).to.deep.equal(['priority 7', 'priority -2']);
    expect(await tab.page.locator('dt:text-is("Priority") + dd').innerText()).to.equal('-2');
  });
});
