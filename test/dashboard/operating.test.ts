import { expect } from 'chai';
import type { Notices } from '../../lib/index.js';
import { eventually } from '../support/instances.js';
import { useBrowser } from './browser.js';
import { altered, bury, numbered, useNotices } from './fixtures.js';

describe('operating from the dashboard', function () {
  this.timeout(60_000);
  const tab = useBrowser();
  const { open, sees, loses, button, link, confirm, row, tile } = tab;
  let notices: Notices;
  useNotices((fresh) => (notices = fresh));
  const inView = (text: string) =>
    eventually(async () => {
      const { y, height } = (await tab.page.getByText(text).boundingBox())!;
      expect(y, text).to.be.within(-1, tab.page.viewportSize()!.height - height + 1);
    });

  it('keeps ticks through a link and Back, and drops them when all are redriven', async () => {
    await bury(notices, 'q', ['one', 'two']);
    await open(notices, '#queue=q&show=dead');
    await row('"one"').getByRole('checkbox').check();
    await link('Schedules').click();
    await sees('No schedules.');
    await tab.page.goBack();
    await sees('1 selected');
    await button('Redrive all').click();
    await confirm('Redrive');
    await sees('Redrove 2 dead letters.');
    await sees('0 selected');
  });

  it('starts the next page at its top, and reaches the actions from a ticked row in two keys', async () => {
    await bury(notices, 'q', numbered(50));
    await open(notices, '#queue=q&show=dead');
    await sees('1–25 of 50');
    await button('Next').click();
    await inView('{"n":25}');
    await row('{"n":40}').getByRole('checkbox').check();
    await button('Go to the actions').waitFor();
    for (const key of ['Tab', 'Enter', 'Enter']) await tab.page.keyboard.press(key);
    await sees('Redrove 1 dead letter.');
  });

  it('keeps a long error inside the redrive dialog', async () => {
    await bury(notices, 'q', [1], 'x'.repeat(300));
    await open(notices, '#queue=q&show=errors');
    await button('Redrive group').click();
    expect(await tab.page.getByRole('dialog').evaluate((dialog) => dialog.scrollWidth - dialog.clientWidth)).to.equal(0);
  });

  it('offers neither Pause nor Resume while the store is away', async () => {
    let blockers: object[] = [{ reason: 'paused' }];
    await open(altered(notices, { blockers: async () => blockers }), '#queue=q');
    await button('Resume').waitFor();
    blockers = [{ reason: 'store', error: 'It is away.' }];
    await sees('The store cannot be read');
    expect(await tab.page.getByRole('button', { name: /Pause|Resume/ }).count()).to.equal(0);
  });

  it('shows a rate limit steadily while messages wait, though some readings miss it', async () => {
    let blockers = [{ reason: 'rate', max: 50, perMs: 1000, until: new Date() }];
    await notices.queue('q', 1);
    await open(altered(notices, { blockers: async () => blockers }), '#queue=q');
    await sees('At its rate limit');
    blockers = [];
    await notices.queue('q', 2);
    await tile('waiting', '2');
    expect(await tab.page.getByText('At its rate limit').count()).to.equal(1);
    await notices.flushQueue('q');
    await tile('waiting', '0');
    expect(await tab.page.getByText('At its rate limit').count()).to.equal(0);
  });

  it('warns of a mistyped queue, and does not offer to pause it', async () => {
    await open(notices, '#queue=emials');
    await sees('no trace of a queue with this name');
    await sees('Limits: none');
    expect(await button('Pause').count()).to.equal(0);
    await notices.queue('emials', 1);
    await loses('no trace of a queue');
    await button('Pause').waitFor();
  });

  it("gives schedules' times a zone, marks one that nobody fires, and brings an outcome into view", async () => {
    for (const { n } of numbered(30)) await notices.schedule(`s${n + 10}`, { queue: 'q', everyMs: 600_000, payload: { total: 10n } });
    const schedules = async () => (await notices.schedules()).map((each) => (each.id === 's10' ? { ...each, nextAt: new Date(0) } : each));
    await open(altered(notices, { schedules }), '#schedules=');
    await row('s10').getByText('Overdue').waitFor();
    expect(await tab.page.getByText('Overdue').count()).to.equal(1);
    expect(await row('s11').locator('time').first().innerText()).to.match(/[AP]M\s[A-Z]{3}/);
    await row('s39').getByRole('button', { name: 'Run now' }).click();
    await confirm('Run');
    await inView('Sent message');
  });
});
