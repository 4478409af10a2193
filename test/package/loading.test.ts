import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { useRedis } from '../servers/redis.js';
import { killPrograms, ROOT, runModule } from '../support/programs.js';

const OPTIONAL = ['ioredis', 'amqplib', '@aws-sdk', '@opentelemetry', 'commander', 'lib/cli', 'entries/testing', 'chunks/dashboard'];

/** Which of the optional parts the engine has compiled once an instance has done some work on `url`. */
async function loadedBy(url: string): Promise<string[]> {
  const { code, stdout, stderr } = await runModule(`
    import { Session } from 'node:inspector';
    import { createNotices } from 'notices';
    const notices = createNotices(${JSON.stringify(url)});
    await notices.queue('jobs', 1);
    await notices.close();
    const session = new Session();
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url));
    session.post('Debugger.enable');
  `);
  expect(code, stderr).to.equal(0);
  expect(stdout).to.include('/entries/index.js');
  return OPTIONAL.filter((part) => stdout.includes(`/${part}`));
}

describe('loading', () => {
  afterEach(killPrograms);

  it('takes no driver or tool for the memory pipe', async () => {
    expect(await loadedBy('memory://')).to.deep.equal([]);
  });

  describe('with Redis', () => {
    const server = useRedis();

    it('takes ioredis alone', async () => {
      expect(await loadedBy(server.url)).to.deep.equal(['ioredis']);
    });
  });
});

describe('the lockfile', () => {
  const packages: Record<string, any> = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8')).packages;

  it('names no registry', () => {
    expect(Object.keys(packages).filter((path) => packages[path].resolved)).to.deep.equal([]);
  });

  it('holds the native packages of both arm64 and x86-64', () => {
    const native = Object.values(packages).flatMap(({ optionalDependencies = {} }) =>
      Object.keys(optionalDependencies).filter((name) => /linux-(arm64|x64)/.test(name)),
    );
    expect(native).to.have.length.above(0);
    expect(native.filter((name) => !Object.keys(packages).some((path) => path.endsWith(`node_modules/${name}`)))).to.deep.equal([]);
  });
});
