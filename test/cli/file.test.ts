import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect } from 'chai';
import fc from 'fast-check';
import { ImportReport } from '../../lib/cli/import-report.js';
import { problemWith } from '../../lib/cli/json.js';
import { batchesOf } from '../../lib/cli/lines.js';
import { numbered } from '../dashboard/fixtures.js';
import { startProxy } from '../servers/proxy.js';
import { useRedis } from '../servers/redis.js';
import { useCommand } from './run.js';

const jsonLines = (payloads: unknown[]) => payloads.map((payload) => `${JSON.stringify(payload)}\n`).join('');

describe('reading JSON Lines', () => {
  async function read(chunks: Iterable<Buffer>, options = {}) {
    const found: [number, string][] = [];
    try {
      for await (const { lines, payloads } of batchesOf(Readable.from(chunks), { fromLine: 1, ...options })) {
        lines.forEach((line, index) => found.push([line, payloads[index]!]));
      }
      return { found, error: undefined };
    } catch (error) {
      return { found, error: (error as Error).message };
    }
  }

  it('gives the same lines wherever the chunks are cut', async () => {
    const bytes = Buffer.from('\ufeff{"é":"😀"}\r\n\r\n \t\n"a\u2028b"\n\ufeffnull');
    for (let cut = 0; cut <= bytes.length; cut++) {
      const { found, error } = await read([bytes.subarray(0, cut), bytes.subarray(cut)]);
      expect({ found, error }).to.deep.equal({
        found: [
          [1, '{"é":"😀"}'],
          [4, '"a\u2028b"'],
          [5, 'null'],
        ],
        error: undefined,
      });
    }
  });

  it('names a line that is not UTF-8, after giving those before it', async () => {
    const { found, error } = await read([Buffer.from('1\n"café"\n3\n', 'latin1')]);
    expect(found).to.deep.equal([[1, '1']]);
    expect(error).to.match(/^Line 2 is not valid UTF-8/);
    for (const text of ['\ufeff{}\n', '{}\n']) expect((await read([Buffer.from(text, 'utf16le')])).error).to.match(/^Line 1 .*as UTF-8/);
  });

  it('says what to do with lines that end in CR alone', async () => {
    expect((await read([Buffer.from('{}\r{}\r')])).error).to.match(/^Line 1 is not JSON.*end in CR alone/);
  });

  it('says what to do with a file that is one array', async () => {
    expect((await read([Buffer.from('[\n  1,\n  2\n]\n')])).error).to.match(/^Line 1 is not JSON.*jq -c/);
  });

  it('does not guess whether a lone array is one message or many', async () => {
    for (const text of ['[1,2]', '\ufeff [1,2]\r\n\r\n', '\n[]\n']) {
      const { found, error } = await read([Buffer.from(text)]);
      expect(found).to.deep.equal([]);
      expect(error).to.match(/^Line \d is an array.*jq -c.*--keep-array/);
    }
    expect((await read([Buffer.from('\n[1]\n')], { fromLine: 2 })).error).to.include('--keep-array');
    expect((await read([Buffer.from(`[${'1,'.repeat(5_000_000)}1]`)])).error).to.match(/longer than 8 MiB.*jq -c/);
    expect(await read([Buffer.from('[1,2]\n')], { keepArray: true })).to.deep.equal({ found: [[1, '[1,2]']], error: undefined });
  });

  it('takes arrays as messages when the file has other lines', async () => {
    const chunks = ['[1]\n', '\n', '[2]\n'].map((text) => Buffer.from(text));
    expect((await read(chunks)).found.join(' ')).to.equal('1,[1] 3,[2]');
    expect(await read(chunks, { fromLine: 3 })).to.deep.equal({ found: [[3, '[2]']], error: undefined });
    expect((await read([chunks[0]!, Buffer.from('oops\n')])).found).to.deep.equal([[1, '[1]']]);
  });

  it('gives up on a line that never ends', async () => {
    function* endless() {
      for (;;) yield Buffer.alloc(65_536, '1');
    }
    expect((await read(endless())).error).to.match(/^Line 1 is longer than 8 MiB/);
  });

  it('refuses the numbers that a double would change, and only those', () => {
    for (const json of ['9007199254740993', '[-18446744073709551616]', '{"a\\\\":12345678901234567890.5}', '1e999', '1e-999']) {
      expect(problemWith(json, false), json).to.include('--big-numbers');
      expect(problemWith(json, true), json).to.equal(undefined);
    }
    for (const json of [
      '9007199254740992',
      '"\\"9007199254740993"',
      '0.10000000000000001',
      '0e999',
      `"${'\\n1234567890123456'.repeat(400_000)}"`,
    ]) {
      expect(problemWith(json, false), json.slice(0, 30)).to.equal(undefined);
    }
    fc.assert(
      fc.property(fc.double(), (number) => problemWith(JSON.stringify(number), false) === undefined),
      { seed: 1, numRuns: 2000 },
    );
  });

  it('offers no line to resume at when that would lose or repeat one', () => {
    const resumeAt = (...fates) => {
      const account = new ImportReport(1);
      fates.forEach((fate, index) => account.record(index + 1, fate));
      return account.resumeAt;
    };
    expect(resumeAt('queued', 'queued')).to.equal(3);
    expect(resumeAt('queued', 'notQueued', 'notQueued')).to.equal(2);
    expect(resumeAt('notQueued', 'queued')).to.equal(undefined);
    expect(resumeAt('notQueued', 'queued', 'notQueued')).to.equal(undefined);
    expect(resumeAt('queued', 'uncertain')).to.equal(undefined);
  });
});

describe('notices queue --file', () => {
  const redis = useRedis();
  const cli = useCommand(() => redis.url);
  const stored = async () => (await cli.notices.peek('q', { limit: Infinity })).map((message) => message.payload());
  let folder: string;
  before(() => void (folder = mkdtempSync(join(tmpdir(), 'notices-cli-'))));
  after(() => folder && rmSync(folder, { recursive: true }));

  it('queues a long file in order', async () => {
    writeFileSync(join(folder, 'long.jsonl'), jsonLines(numbered(20_000)));
    expect(await cli.run(['queue', 'q', '--file', join(folder, 'long.jsonl')])).to.include({
      code: 0,
      stdout: 'Queued 20,000 messages.\n',
      stderr: '',
    });
    expect(await stored()).to.deep.equal(numbered(20_000));
  });

  it('stores each line as it was written', async () => {
    const line = '{"2":1.10,"1":-0,"__proto__":"\\ud800","pi":3.14159265358979323846}';
    await cli.run(['queue', 'q', '--file', '-'], { input: `\ufeff${line}\r\n\r\n` });
    expect((await cli.notices.peek('q')).map((message) => Buffer.from(message.bytes()).toString())).to.deep.equal([line]);
  });

  it('stops at a bad line with all before it queued, and goes on from there', async () => {
    const [before, rest] = [jsonLines(numbered(5000)), jsonLines([{ n: 5001 }])];
    const { code, stdout, stderr } = await cli.run(['queue', 'q', '--file', '-'], { input: `${before}\n{"n":5000\n${rest}` });
    expect(code).to.equal(2);
    expect(stderr).to.match(/^notices: Line 5002 is not JSON/);
    expect(stdout).to.equal(
      'Queued 5,000 messages: lines 1-5000.\nNothing from line 5002 on was sent.\nTo go on, run it again with --from-line 5002.\n',
    );
    await cli.run(['queue', 'q', '--file', '-', '--from-line', '5002'], { input: `${before}\n{"n":5000}\n${rest}` });
    expect(await stored()).to.deep.equal(numbered(5002));
  });

  it('accounts for every line when the queue fills', async () => {
    await cli.notices.configureQueue('q', { maxLength: 1500 });
    const { code, json } = await cli.run(['queue', 'q', '--file', '-', '--json'], { input: jsonLines(numbered(50_000)) });
    const [{ queued, lines, nextLine, resumeAt }] = json;
    expect({ code, queued, resumeAt }).to.deep.equal({ code: 1, queued: 1500, resumeAt: 1501 });
    expect(lines).to.deep.equal({ queued: [[1, 1500]], notQueued: [[1501, nextLine - 1]], uncertain: [] });
    expect(nextLine).to.be.at.most(6001);
    expect(await stored()).to.deep.equal(numbered(1500));
  });

  it('says which lines are in doubt when replies are lost', async () => {
    const proxy = await startProxy(redis.port);
    try {
      const url = `redis://127.0.0.1:${proxy.port}`;
      const command = cli.start(['queue', 'q', '--file', '-', '--json', '--url', url, '--timeout-ms', '2000']);
      for (const line of ['1\n', '2\n']) {
        command.child.stdin.write(line);
        await cli.notices.dequeue('q', { waitMs: 20_000 });
      }
      proxy.dropReplies();
      command.child.stdin.write('3\n');
      const { code, json } = await command.ended;
      expect(code).to.equal(3);
      // If the reply to line 2 was lost too, line 3 may never have left.
      const last = (await stored()).length > 0 ? 3 : 2;
      expect(json[0].lines.uncertain).to.deep.equal([[json[0].queued + 1, last]]);
      expect(json[0]).to.include({ complete: false, resumeAt: null });
    } finally {
      await proxy.close();
    }
  });

  it('sends lines as they come, and gives its account when interrupted', async () => {
    const command = cli.start(['queue', 'q', '--file', '-', '--json']);
    command.child.stdin.write('1\n23');
    await cli.notices.dequeue('q', { waitMs: 20_000 });
    const { code, json } = await command.interrupt();
    expect(code).to.equal(130);
    expect(json[0]).to.include({ queued: 1, resumeAt: 2 });
    expect(await stored()).to.deep.equal([]);
  });

  it('names a file that it cannot read', async () => {
    const [absent, directory] = await Promise.all([join(folder, 'absent'), folder].map((path) => cli.run(['queue', 'q', '--file', path])));
    expect([absent!.code, directory!.code]).to.deep.equal([2, 2]);
    expect(absent!.stderr).to.include('no such file');
    expect(directory!.stderr).to.include('directory');
  });
});
