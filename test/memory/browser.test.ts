import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { build } from 'esbuild';
import { chromium } from 'playwright-core';
import { needs, which } from '../servers/installed.js';
import { ROOT, startNode, succeeds } from '../support/programs.js';

// It imports the built package by name, so that the `browser` condition of `exports` is what is tested.
const PAGE = `
  import * as library from 'notices';
  import { MemoryPipe } from 'notices/memory';
  globalThis.library = { ...library, MemoryPipe };
`;

const PROGRAM = `(async () => {
  const { createNotices, MemoryPipe } = library;
  const pipe = new MemoryPipe({ sync: true });
  const notices = createNotices({ pipe });
  const order = notices.notify({});
  const log = [];
  order.notifySubscribe('order.*', (error, payload) => log.push(['heard', payload.id]));
  order.notifyPublish('order.paid', { id: 1 });
  log.push('published');

  await order.notifyQueue('invoices', { due: new Date(0), scan: Uint8Array.of(7) }, { delayMs: 5 });
  const dead = new Promise((resolve) => notices.on('dead', resolve));
  order.notifyWork('invoices', (message) => {
    log.push([message.attempt, message.payload().due.getTime(), message.payload().scan[0]]);
    throw new Error('declined');
  }, { attempts: 2, backoffMs: 5 });
  await dead;
  await pipe.idle();

  const copy = new MemoryPipe();
  copy.recover(JSON.parse(JSON.stringify(pipe.getState())));
  log.push((await createNotices({ pipe: copy }).deadLetters('invoices'))[0].error.message);
  log.push(await createNotices('memory://').queue('', 1).catch((error) => error.code));
  try { createNotices(); } catch (error) { log.push(error.message.includes('memory://')); }
  await notices.close();
  return log;
})()`;

const OPTIONS = { bundle: true, minify: true, platform: 'browser', target: 'es2022', write: false, metafile: true } as const;
const bundle = (contents: string) => build({ stdin: { contents, resolveDir: ROOT }, ...OPTIONS });

/** A bundle is too long for a command line. Resolves with what it prints. */
async function run(code: string): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), 'notices-bundle-'));
  await writeFile(join(folder, 'page.mjs'), code);
  return succeeds(startNode([join(folder, 'page.mjs')])).finally(() => rm(folder, { recursive: true }));
}

describe('in a browser', () => {
  let code: string;
  let inputs: string[];

  before(async () => {
    const { outputFiles, metafile } = await bundle(PAGE);
    code = outputFiles[0]!.text;
    inputs = Object.keys(metafile.inputs);
  });

  it('bundles with no driver or polyfill', () => {
    const packages = new Set(inputs.flatMap((input) => /node_modules\/([^/]+)/.exec(input)?.[1] ?? []));
    expect([...packages]).to.have.members(['devalue', 'tinyqueue', 'uuid']);
    expect(inputs.filter((input) => /redis|rabbitmq|sqs|dashboard|^dist\/(?!browser)/.test(input))).to.deep.equal([]);
  });

  it('does not grow past 54 kB gzipped, with every export', () => {
    expect(gzipSync(code, { level: 9 }).length).to.be.below(54_000);
  });

  it('does not grow past 50 kB gzipped, with createNotices and MemoryPipe', async () => {
    const { outputFiles } = await bundle(`
      import { createNotices } from 'notices';
      import { MemoryPipe } from 'notices/memory';
      globalThis.library = { createNotices, MemoryPipe };`);
    expect(gzipSync(outputFiles[0]!.text, { level: 9 }).length).to.be.below(50_000);
  });

  it('leaves out the exports that a page does not use', async () => {
    const { outputFiles } = await bundle(`import { createNotices } from 'notices'; createNotices('memory://');`);
    const found = (text: string): boolean[] => ['The shovel from', 'messageHandler'].map((words) => text.includes(words));
    expect([found(code), found(outputFiles[0]!.text)]).to.deep.equal([
      [true, true],
      [false, false],
    ]);
  });

  it('has schedules and limits only in a page that calls enableFeatures', async () => {
    const page = (enable: string) => `
      import { createNotices } from 'notices';
      ${enable}
      const notices = createNotices('memory://');
      notices.schedule('poll', { queue: 'jobs', everyMs: 5 }).then(
        () => notices.work('jobs', () => (console.log('tick'), void notices.close())),
        (error) => console.log(error.code, error.message.includes('enableFeatures()')),
      );`;
    const pages = [page(''), page(`import { enableFeatures } from 'notices/features'; enableFeatures();`)];
    const codes = await Promise.all(pages.map(async (source) => (await bundle(source)).outputFiles[0]!.text));
    const carried = (text: string): boolean[] => ['CronPattern', 'queue:info', 'keyrate:'].map((words) => text.includes(words));
    expect(codes.map(carried)).to.deep.equal([
      [false, false, false],
      [true, true, true],
    ]);
    const outputs = await Promise.all(codes.map(run));
    expect(outputs).to.deep.equal(['UNSUPPORTED true', 'tick']);
  });

  it('gives require the function with every export, and the classes that import gives', async () => {
    const { outputFiles } = await bundle(`
      import { NoticesError } from 'notices';
      const notices = require('notices');
      console.log(typeof notices, notices.NoticesError === NoticesError, typeof require('notices/memory').MemoryPipe);`);
    expect(await run(outputFiles[0]!.text)).to.equal('function true function');
  });

  it('publishes, queues, retries and restores in Chromium', async function () {
    const executablePath = which('chromium');
    needs(this, executablePath, 'Chromium', 'apt-get install chromium');
    const browser = await chromium.launch({ executablePath });
    try {
      const page = await browser.newPage();
      const problems: string[] = [];
      page.on('pageerror', (error) => problems.push(error.message)).on('console', (message) => problems.push(message.text()));
      await page.addScriptTag({ content: code });
      expect(await page.evaluate(PROGRAM)).to.deep.equal([
        ['heard', 1],
        'published',
        [1, 0, 7],
        [2, 0, 7],
        'declined',
        'INVALID_ARGUMENT',
        true,
      ]);
      expect(problems).to.deep.equal([]);
    } finally {
      await browser.close();
    }
  });
});
