import axe from 'axe-core';
import { expect } from 'chai';
import express from 'express';
import { createDashboard } from '../../lib/dashboard/index.js';
import { createNotices, type Notices } from '../../lib/index.js';
import { eventually, Gate } from '../support/instances.js';
import { PHONE, useBrowser } from './browser.js';
import { altered, ask, numbered, startOrder } from './fixtures.js';

describe("the dashboard's history", function () {
  this.timeout(60_000);
  const tab = useBrowser();
  const { open, sees, loses, button, link, confirm } = tab;
  let notices: Notices;
  beforeEach(() => {
    notices = createNotices('memory://');
    notices.on('dead', () => {});
    notices.on('error', () => {});
  });
  afterEach(() => notices.close({ timeoutMs: 0 }));
  const texts = (selector: string) => tab.page.locator(selector).allTextContents();
  const field = (label: string) => tab.page.getByRole('search').getByLabel(label);
  const finds = (ids: string[]) => eventually(async () => expect(await texts('[aria-label=Messages] tbody th')).to.have.members(ids));
  const mount = (options = {}, on = notices) => tab.serve(createDashboard(on, { authorize: () => true, ...options }));
  const untilEvent = (id: string) =>
    eventually(async () => expect((await notices.status('orders', id))!.waitingFor?.kind).to.equal('event'));

  it('searches by state, key, tag, id and time, and keeps the search through a reload', async () => {
    await notices.queue('q', 1, { id: 'a', key: 'k', tags: ['red'] });
    await notices.queue('q', 2, { id: 'b', tags: ['red'], delayMs: 600_000 });
    await notices.queue('q', 3, { id: 'c', tags: ['blue'] });
    await open(notices, '#queue=q&show=history');
    await finds(['a', 'b', 'c']);
    await link('red').first().click();
    await finds(['a', 'b']);
    await field('State').selectOption('delayed');
    await button('Search').click();
    await finds(['b']);
    await tab.page.reload();
    await finds(['b']);
    expect([await field('State').inputValue(), await field('Tag').inputValue()]).to.deep.equal(['delayed', 'red']);
    for (const [label, text, ids] of [
      ['Key', 'k', ['a']],
      ['Id', ' c ', ['c']],
      ['Created before', '2001-01-01T00:00', []],
      ['Created from', '2999-01-01T00:00', []],
    ] as const) {
      await link('History').click();
      await finds(['a', 'b', 'c']);
      await field(label).fill(text);
      await tab.page.keyboard.press('Enter');
      if (ids.length === 0) await sees('No tracked message matches.');
      await finds([...ids]);
    }
  });

  it('pages a search, and does not take an empty page with a cursor for the end', async () => {
    await notices.queueMany('q', numbered(26), { track: true });
    const { cursor } = await notices.find('q', { limit: 25 });
    const find = async (name, options) => (options.tag ? { records: [], cursor } : notices.find(name, options));
    await open(altered(notices, { find }), '#queue=q&show=history');
    await button('Older').click();
    await finds((await notices.find('q', { cursor })).records.map(({ id }) => id));
    await field('Tag').fill('rare');
    await button('Search').click();
    await sees('there are older messages to search');
  });

  it('fills a page from short ones, applies the other filters to an id, and refuses bad filters', async () => {
    const [id] = await notices.queueMany('q', numbered(6), { track: true });
    const url = `${await mount({}, altered(notices, { find: (name, options) => notices.find(name, { ...options, limit: 2 }) }))}/api/find?queue=q`;
    expect((await ask(url)).json.records).to.have.length(6);
    expect((await ask(`${url}&id=${id}&state=dead`)).json.records).to.deep.equal([]);
    for (const bad of ['state=lost', 'since=soon', 'key=', 'tag=', 'cursor=x'])
      expect((await ask(`${url}&${bad}`)).status, bad).to.equal(400);
  });

  it("tells a flow's story, accessibly and at the width of a phone, and sends its event", async () => {
    const id = await startOrder(notices);
    await untilEvent(id);
    await tab.page.setViewportSize(PHONE);
    await open(notices, `#queue=orders&id=${id}`);
    for (const text of ['"order": 4821', 'In “charge”: Error: The payment', 'Event “approved”', 'Slept until', 'card, attempt 2'])
      await sees(text);
    expect(await texts('.steps > li > p > strong')).to.deep.equal(['charge', 'settle', 'ship', 'approved']);
    expect(await texts('[aria-current=step] strong')).to.deep.equal(['approved']);
    expect(await button('Run now').count()).to.equal(0);
    expect(await tab.page.evaluate('[...document.querySelectorAll(".card")].some((card) => card.scrollWidth > card.clientWidth)')).to.equal(
      false,
    );
    await tab.page.evaluate(axe.source);
    const { violations } = await tab.page.evaluate<axe.AxeResults>('axe.run()');
    expect(violations.map((violation) => `${violation.id}: ${violation.nodes[0]!.html}`)).to.deep.equal([]);

    await tab.page.getByLabel('Payload, as JSON').fill('{by');
    await button('Send event').click();
    await sees('The payload is not JSON');
    await tab.page.getByLabel('Payload, as JSON').fill('{"by":"ada"}');
    await button('Send event').click();
    await sees('"shipped"');
    await sees('{"approvedBy":"ada"}');
    expect(await texts('.log code')).to.have.length(3);
  });

  it('marks nothing as current, and offers no event, once a waiting flow is cancelled', async () => {
    const id = await startOrder(notices);
    await untilEvent(id);
    await open(notices, `#queue=orders&id=${id}`);
    await button('Cancel message').click();
    await confirm('Cancel message');
    await sees('left open');
    expect([await texts('[aria-current=step]'), await button('Send event').count()]).to.deep.equal([[], 0]);
  });

  it('names the step that runs, shows its log as text as it is written, and shows a pending cancel', async () => {
    const [more, end] = [new Gate(), new Gate()];
    notices.work('q', (message) =>
      message.step('export', async () => {
        message.log('first');
        await more.opened;
        message.log('<img src=x>\u202e');
        await end.opened;
      }),
    );
    const id = await notices.queue('q', 1, { track: true });
    await open(notices, `#queue=q&id=${id}`);
    await sees('first');
    more.open();
    await sees('<img src=x>\\u202e');
    await tab.page.locator('[aria-current=step]').getByText('export').waitFor();
    expect(await texts('.log code')).to.deep.equal(['first', '<img src=x>\\u202e']);
    await notices.cancel('q', id);
    await sees('It has yet to stop');
    end.open();
  });

  it('shows the end of a long log, and says how much it leaves out', async () => {
    notices.work('q', (message) => numbered(1200).forEach(({ n }) => message.log(`line ${n}`)));
    const id = await notices.queue('q', 1, { track: true });
    await open(notices, `#queue=q&id=${id}`);
    await sees('200 earlier lines not shown');
    expect(await texts('.log code')).to.deep.equal(numbered(1000).map(({ n }) => `line ${n + 200}`));
  });

  it('pages children, finds a dead one past the 100th, and links it to its parent', async () => {
    const children = numbered(110).map(({ n }) => ({ queue: n === 105 ? 'bad' : 'parts', payload: n }));
    notices.work('q', (message) => message.gather('all', children));
    notices.work('parts', () => {}, { concurrency: 50 });
    notices.work('bad', (message) => message.reject('broken'));
    const id = await notices.queue('q', 1, { track: true });
    await open(notices, `#queue=q&id=${id}`);
    const colour = (state: string) =>
      tab.page
        .locator(`.children .is-${state}`)
        .first()
        .evaluate((badge) => getComputedStyle(badge).color);
    const doneColour = await colour('done');
    await button('Next').click();
    await tab.page.locator('.children').getByText('26.', { exact: true }).waitFor();
    await link('1 dead').click();
    expect(await colour('dead')).to.not.equal(doneColour);
    await tab.page.locator('.children li', { hasText: '106.' }).getByRole('link').click();
    await sees('Error: broken');
    await link(id).click();
    await sees('110 children');
  });

  it('shows when a delayed message is due, and does not link an untracked one to an empty page', async () => {
    const id = await notices.queue('q', 'later', { track: true, delayMs: 600_000 });
    const untracked = await notices.queue('q', 'plain');
    await open(notices, `#queue=q&id=${id}`);
    await tab.page.locator(`dt:text-is("Due") + dd [datetime="${(await notices.status('q', id))!.dueAt!.toJSON()}"]`).waitFor();
    await tab.page.evaluate(`location.hash = "queue=q&id=${untracked}"`);
    await link('waiting messages').click();
    await tab.page.getByText('"plain"').click();
    await sees('not tracked');
    expect(await link(untracked).count()).to.equal(0);
  });

  it('offers no event when read-only, and hides relatives in queues that it does not show', async () => {
    const id = await startOrder(notices);
    await untilEvent(id);
    await open(notices, `#queue=orders&id=${id}`, { readOnly: true, queues: ['orders'] });
    await sees('2 done');
    await loses('Loading…');
    expect([await texts('button'), await texts('.children li')]).to.deep.equal([[], []]);
    expect((await ask(`${await mount({ queues: ['orders'] })}/api/children?queue=orders&id=${id}&step=ship`)).json).to.deep.equal([]);
    const [child] = (await notices.find('orders-labels')).records;
    const { json } = await ask(`${await mount({ queues: ['orders-labels'] })}/api/message?queue=orders-labels&id=${child!.id}`);
    expect(json.status.parent).to.equal('hidden');
  });

  it("takes an event's payload behind a body parser, and refuses a missing or huge one", async () => {
    const id = await startOrder(notices);
    const send = (origin: string, body: string) =>
      fetch(`${origin}/api/send-event?queue=orders&id=${id}&name=approved`, {
        method: 'POST',
        headers: { 'x-notices-dashboard': '1' },
        body,
      });
    const plain = await mount();
    expect([(await send(plain, '')).status, (await send(plain, `"${'x'.repeat(1024 * 1024)}"`)).status]).to.deep.equal([400, 413]);
    const parsed = await tab.serve(express().use(express.text(), createDashboard(notices, { authorize: () => true })));
    expect(await (await send(parsed, '{"by":"ada"}')).json()).to.deep.equal({ changed: true });
    expect(await notices.result('orders', id)).to.equal('shipped');
  });
});
