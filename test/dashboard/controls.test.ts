import { expect } from 'chai';
import type { Notices } from '../../lib/index.js';
import { useBrowser } from './browser.js';
import { altered, bury, numbered, useNotices } from './fixtures.js';

describe("the dashboard's controls", function () {
  this.timeout(60_000);
  const tab = useBrowser();
  const { open, sees, button, link, confirm, row, tile } = tab;
  let notices: Notices;
  useNotices((fresh) => (notices = fresh));
  const go = (place: Record<string, string>) => tab.page.evaluate(`location.hash = "${new URLSearchParams(place).toString()}"`);

  /** A tracked message that has saved a step, and waits for one child. */
  async function startFlow(text: string) {
    notices.work('orders', async (message) => {
      await message.progress(`progress ${text}`);
      await message.step(`step ${text}`, () => `value ${text}`);
      return message.gather('ship', [{ queue: 'labels', payload: 1 }]);
    });
    return notices.queue('orders', 1, { track: true });
  }

  it('shows limits, what holds a queue back, and what is running', async () => {
    await notices.configureQueue('q', { rate: { max: 1, perMs: 3_600_000 }, concurrency: 5 });
    await notices.queueMany('q', ['taken', 'held']);
    await notices.dequeue('q');
    await open(notices);
    await row('at rate limit').getByRole('link').click();
    await sees('1 per 1 h · 5 at once');
    await sees('At its rate limit');
    await tile('oldest', /^[\d,]+ m?s$/);
    await link('Running').click();
    await sees('"taken"');
  });

  it('counts failed attempts each second', async () => {
    await notices.queue('q', 0, { delayMs: 600_000 });
    await open(notices);
    await tile('failed', '0/s');
    await bury(notices, 'q', numbered(5));
    await tile('failed', /[1-9]/);
    await tile('finished', '0/s');
  });

  it('does not count the past of a queue that joins the list as throughput', async () => {
    const names = ['old'];
    const activity = async () => ({ finished: 1_000_000, failed: 0, oldestWaitingMs: 0 });
    await open(altered(notices, { queues: async () => names, activity }));
    await tile('finished', '0/s');
    names.push('new');
    await link('new').waitFor();
    expect(await tab.page.locator('.tiles .finished dd').innerText()).to.equal('0/s');
  });

  it('runs a schedule now, and removes it', async () => {
    await notices.schedule('yearly', { queue: 'reports', cron: '0 2 1 7 *', timeZone: 'Europe/Berlin', payload: 'sales' });
    await open(notices, '#schedules=');
    await sees('0 2 1 7 * (Europe/Berlin)');
    expect(await tab.page.locator('time').getAttribute('datetime')).to.equal((await notices.schedules())[0]!.nextAt!.toISOString());
    await button('Run now').click();
    await confirm('Run');
    await sees('Sent message');
    expect((await notices.peek('reports')).map((message) => message.payload())).to.deep.equal(['sales']);
    await button('Remove').click();
    await confirm('Remove');
    await sees('No schedules.');
  });

  it('explains a bad pattern, and removes a binding', async () => {
    await notices.bind('order.*', 'audit');
    await open(notices, '#bindings=');
    await tab.page.getByLabel('Channel pattern').fill('order:*');
    await tab.page.getByLabel('Queue', { exact: true }).fill('audit');
    await button('Add').click();
    await sees('wildcard inside');
    await button('Remove').click();
    await confirm('Remove');
    await sees('No bindings.');
  });

  it('finds a message by its id, with its progress, steps, children and result', async () => {
    const id = await startFlow('one');
    await open(notices, '#queue=orders');
    await tab.page.getByLabel('Message id').fill(` ${id} `);
    await button('Find').click();
    for (const text of ['"progress one"', '"value one"', '1 child']) await sees(text);
    await tab.page.locator('.children').getByRole('link').click();
    await link('labels').waitFor();
    await tab.page.goBack();
    notices.work('labels', () => 'printed');
    await sees(/^done$/);
    await sees('"printed"');
    await go({ queue: 'orders', id: 'mistyped' });
    await sees('no record of this id');
  });

  it('cancels a message', async () => {
    const id = await notices.queue('q', 1, { track: true });
    await open(notices, `#queue=q&id=${id}`);
    await button('Cancel message').click();
    await confirm('Cancel message');
    await sees(/^cancelled$/);
  });

  it("keeps users' text as text on every screen, and offers no change there when read-only", async () => {
    const markup = '<img src=x>\u202e';
    const shown = '<img src=x>\\u202e';
    const id = await startFlow(markup);
    await bury(notices, markup, [1], markup);
    await notices.schedule(markup, { queue: markup, everyMs: 600_000 });
    await notices.bind(markup, markup);
    await open(notices, '', { readOnly: true });
    const screens: [Record<string, string>, string][] = [
      [{ schedules: '' }, 'every 10 min'],
      [{ bindings: '' }, `${shown} is stored in ${shown}`],
      [{ queue: markup, show: 'errors' }, `Error: ${shown}`],
      [{ queue: 'orders', id }, `step ${shown}`],
    ];
    for (const [place, text] of screens) {
      await go(place);
      await sees(text);
      expect(await tab.page.locator('img').count()).to.equal(0);
      expect(await tab.page.locator('main').innerText()).to.not.include('\u202e');
      expect(['Find', 'Find key', 'Refresh']).to.include.members(await tab.page.getByRole('button').allTextContents());
    }
  });
});
