// Takes the pictures in docs/images/, of made-up traffic: npm run build && npx tsx test/dashboard/screenshot.ts
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { createDashboard } from '../../lib/dashboard/index.js';
import { createNotices } from '../../lib/index.js';
import { which } from '../servers/installed.js';
import { startRedis } from '../servers/redis.js';
import { startOrder } from './fixtures.js';

const redis = await startRedis();
const notices = createNotices(redis.url);
notices.on('dead', () => {});
await notices.configureQueue('thumbnails', { concurrency: 6 });
const started = Date.now();
const wave = (seconds: number, phase: number) => 1 + Math.sin(((Date.now() - started) / 1000 / seconds) * 2 * Math.PI + phase);

const traffic = {
  emails: { rate: () => 75 * wave(26, 0), concurrency: 40, failing: 0.06, attempts: 5 },
  invoices: { rate: () => 22 * wave(40, 1), concurrency: 12, failing: 0.04, attempts: 1 },
  'search.index': { rate: () => 48 * wave(15, 3), concurrency: 28, failing: 0, attempts: 5 },
  thumbnails: { rate: () => 24 * wave(50, 5), concurrency: 8, failing: 0, attempts: 5 },
  webhooks: { rate: () => 20 * wave(20, 2), concurrency: 16, failing: 0.35, attempts: 3 },
};
let order = 48_200;
const timers = Object.entries(traffic).map(([name, { rate, failing, concurrency, attempts }]) => {
  const charge = async () => {
    await sleep(200 + Math.random() * 600);
    if (Math.random() >= failing) return;
    const error = new Error('The payment provider answered 502 Bad Gateway');
    throw Object.assign(error, { stack: `${String(error)}\n    at charge (/srv/shop/billing.js:41:11)` });
  };
  notices.work(name, charge, { concurrency, attempts, backoffMs: 8000 });
  const payload = () => ({ order: order++, total: Math.round(Math.random() * 30_000) / 100, currency: 'EUR' });
  return setInterval(() => notices.queueMany(name, Array.from({ length: Math.round(rate() / 4) }, payload)), 250);
});

const server = createServer(createDashboard(notices, { authorize: () => true, title: 'shop', refreshMs: 1000 }));
await once(server.listen(0, '127.0.0.1'), 'listening');
const browser = await chromium.launch({ executablePath: which('chromium')! });
const page = await browser.newPage({ viewport: { width: 1180, height: 860 }, deviceScaleFactor: 1.5, locale: 'en-US' });
await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
await sleep(62_000);
await page.screenshot({ path: 'docs/images/dashboard.png' });

await page.emulateMedia({ colorScheme: 'dark' });
await page.evaluate('location.hash = "queue=invoices&show=dead"');
await page.getByRole('checkbox').nth(1).check();
await page.locator('summary').nth(1).click();
await page.setViewportSize({ width: 1180, height: 1180 });
await page.mouse.move(0, 0);
await sleep(500);
await page.screenshot({ path: 'docs/images/dashboard-dark.png' });

timers.forEach(clearInterval);
await page.emulateMedia({ colorScheme: 'light' });
await page.setViewportSize({ width: 1180, height: 860 });
await page.evaluate(`location.hash = "queue=orders&id=${await startOrder(notices, 'orders', { id: 'order-4821' })}"`);
await page.getByRole('button', { name: 'Send event' }).waitFor();
await page.getByText('card, attempt 2').waitFor();
await page.screenshot({ path: 'docs/images/dashboard-message.png', fullPage: true });

await Promise.all([browser.close(), notices.close()]);
server.close();
await redis.stop();
