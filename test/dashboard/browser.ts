import { expect } from 'chai';
import express from 'express';
import { chromium, type Browser, type BrowserContext, type Page } from 'playwright-core';
import { createDashboard, type DashboardOptions } from '../../lib/dashboard/index.js';
import type { Notices } from '../../lib/index.js';
import { needs, which } from '../servers/installed.js';
import { useServers } from './fixtures.js';

export const PHONE = { width: 375, height: 740 };

/** Call it in a `describe`: one Chromium for its tests, and a new tab for each. A test fails if its page throws. */
export function useBrowser() {
  const serve = useServers();
  let browser: Browser;
  let context: BrowserContext;

  const tab = {
    page: undefined as unknown as Page,
    faults: [] as string[],
    serve,
    /** Serves a dashboard under a path in Express, behind a token, and goes to it. */
    async open(notices: Notices, hash = '', options?: Partial<DashboardOptions>) {
      const authorize = (request) => request.query.token === 'secret';
      const origin = await serve(express().use('/ops/queues', createDashboard(notices, { authorize, refreshMs: 200, ...options })));
      await tab.page.goto(`${origin}/ops/queues?token=secret${hash}`);
    },
    sees: (text: string | RegExp) => tab.page.getByText(text).first().waitFor(),
    loses: (text: string | RegExp) => tab.page.getByText(text).first().waitFor({ state: 'detached' }),
    button: (name: string) => tab.page.getByRole('button', { name, exact: true }),
    link: (name: string) => tab.page.getByRole('link', { name, exact: true }),
    confirm: (name: string) => tab.page.getByRole('dialog').getByRole('button', { name, exact: true }).click(),
    row: (text: string) => tab.page.locator('.rows li, tbody tr').filter({ hasText: text }),
    tile: (figure: string, text: string | RegExp) => tab.page.locator(`.tiles .${figure}`).getByText(text, { exact: true }).waitFor(),
  };

  before(async function () {
    const executablePath = which('chromium') ?? which('chromium-browser') ?? which('google-chrome');
    needs(this, executablePath, 'Chromium', 'apt-get install chromium');
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
    // A window costs Chromium more than most tests do, so a blank tab keeps this one open. Each test's server is a new origin.
    context = await browser.newContext({ locale: 'en-US' });
    await context.newPage();
  });
  after(() => browser?.close());
  beforeEach(async () => {
    tab.page = await context.newPage();
    tab.faults = [];
    tab.page.on('pageerror', (error) => tab.faults.push(error.message));
    tab.page.on('console', (message) => message.text().includes('Content Security Policy') && tab.faults.push(message.text()));
  });
  afterEach(async () => {
    const [, ...used] = context.pages();
    await Promise.all([...used.map((page) => page.close()), context.clearCookies()]);
    expect(tab.faults).to.deep.equal([]);
  });
  return tab;
}
