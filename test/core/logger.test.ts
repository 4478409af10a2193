import { Console } from 'node:console';
import { once } from 'node:events';
import { Writable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { ConsoleLogger, Logger as NestLogger } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { expect } from 'chai';
import { pino } from 'pino';
import winston from 'winston';
import { z } from 'zod';
import { NoticesError } from '../../lib/index.js';
import { NOTICES, NoticesModule } from '../../lib/nestjs/index.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { Log, thrownBy, useInstances } from '../support/instances.js';

const into = (lines: Log<string>) => new Writable({ write: (chunk, _, done) => (lines.add(String(chunk)), done()) });

function decline(message) {
  const error = new Error('100%s declined by redis://me:hunter2@bank\n\x1b[2J', { cause: new Error('no funds') });
  throw Object.assign(error, { request: message.payload() });
}

async function failTwice(notices) {
  const id = await notices.queue('cards', { number: 'secret-4111' });
  await notices.work('cards', decline, { attempts: 2, backoffMs: 0, untilEmpty: true }).stopped;
  return id;
}

describe('the logger option', () => {
  const open = useInstances();
  const libraries = {
    pino: [(stream) => pino(stream).child({ app: 'shop' }), 'msg', [40, 50]],
    winston: [
      (stream) => winston.createLogger({ transports: [new winston.transports.Stream({ stream })] }).child({ app: 'shop' }),
      'message',
      ['warn', 'error'],
    ],
  } as const;

  for (const [name, [make, textField, levels]] of Object.entries(libraries)) {
    it(`gives ${name} each failed attempt, with fields and no secret`, async () => {
      const lines = new Log<string>();
      const id = await failTwice(open({ logger: make(into(lines)) }));
      const [retry, dead] = (await lines.reach(2)).map((line) => JSON.parse(line));
      expect(retry).to.include({ app: 'shop', level: levels[0], queue: 'cards', id, attempt: 1, outcome: 'retry', delayMs: 0 });
      expect(dead).to.include({ level: levels[1], queue: 'cards', id, attempt: 2, outcome: 'dead' });
      expect(dead[textField]).to.include('became a dead letter: 100%s declined by redis://me:***@bank\\n\\u001b[2J');
      expect(dead.err.stack).to.include('at decline');
      expect(lines.items).to.have.length(2);
      expect(lines.items.join())
        .to.include('no funds')
        .and.not.match(/secret|hunter2/);
    });
  }

  it('gives a console its text as text', async () => {
    const lines = new Log<string>();
    await failTwice(open({ logger: new Console(into(lines)) }));
    expect(lines.items[0]).to.include('is retried in 0 ms: 100%s declined').and.include("queue: 'cards'").and.not.include('\x1b');
  });

  it('gets what would be a process warning, and no refused payload', async () => {
    const [pipe, entries] = [new MemoryPipe(), new Log<any>()];
    const write = (text, fields) => entries.add({ text, ...fields });
    const strict = z.string().refine(() => false, { error: ({ input }) => `bad ${String(input)}` });
    const notices = open({ pipe, logger: { warn: write, error: write }, schemas: { queues: { strict } } });
    const id = await notices.queue('jobs', 1);
    notices.work('jobs', (message) => message.ack().then(() => Promise.reject(new Error('too late'))));
    expect(await entries.first()).to.include({ queue: 'jobs', id, attempt: 1 });
    expect(entries.items[0].text).to.include('too late');

    await open({ pipe }).queue('strict', 'secret');
    notices.work('strict', () => {});
    expect((await entries.reach(2))[1]).to.include({ queue: 'strict', outcome: 'dead' });
    expect(JSON.stringify(entries.items)).not.to.include('secret');
  });

  it('gets no refused payload through an error that quotes the refusal, nor when that repeats', async () => {
    const entries = new Log<unknown>();
    const write = (...entry) => entries.add(entry);
    const notices = open({ logger: { warn: write, error: write } });
    const cause = new NoticesError('INVALID_PAYLOAD', 'payload does not fit its schema: bad secret');
    const fail = () => Promise.reject(new NoticesError('FAILED', `The request failed: ${cause.message}`, { cause }));
    await notices.subscribe('news', fail);
    await Promise.all([notices.publish('news', 1), notices.publish('news', 2), notices.queue('jobs', 1)]);
    await notices.work('jobs', fail, { attempts: 1, untilEmpty: true }).stopped;
    await notices.close();
    expect(JSON.stringify(await entries.reach(3)))
      .to.include('The request failed: A payload was refused')
      .and.not.include('secret');
  });

  it('gets each failed try of a step that has attempts of its own', async () => {
    const entries = new Log<any>();
    const write = (text, fields) => entries.add({ text, ...fields });
    const notices = open({ logger: { warn: write, error: write } });
    const id = await notices.queue('cards', 1);
    notices.work('cards', (message) => message.step('charge', () => decline(message), { attempts: 2, backoffMs: 0 }), { attempts: 1 });
    expect(await entries.first()).to.include({ queue: 'cards', id, attempt: 1, outcome: 'retry', step: 'charge', delayMs: 0 });
    expect(entries.items[0].text).to.include('failed try 1 of step "charge"').and.include('declined');
    expect((await entries.reach(2))[1].outcome).to.equal('dead');
  });

  it("gets each failed try of a step's undo", async () => {
    const entries = new Log<any>();
    const write = (text, fields) => entries.add({ text, ...fields });
    const notices = open({ logger: { warn: write, error: write } });
    const id = await notices.queue('cards', 1);
    const handler = async (message) => {
      await message.step('charge', () => 1, { undo: () => Promise.reject(new Error('the bank is down')) });
      return message.reject('denied');
    };
    notices.work('cards', handler, { attempts: 2, backoffMs: 0 });
    expect(await entries.first()).to.include({ queue: 'cards', id, outcome: 'retry', step: 'charge', undo: true, delayMs: 0 });
    expect(entries.items[0].text).to.include('failed try 1 of the undo of step "charge"').and.include('the bank is down');
    expect((await entries.reach(2))[1].text).to.include('failed: the bank is down (the message had failed: denied)');
  });

  it('gets a reason that is no error once, with no cause or frames', async () => {
    const lines = new Log<string>();
    const notices = open({ logger: pino(into(lines)) });
    await notices.queue('jobs', 1);
    notices.work('jobs', (message) => message.reject('bad address'));
    expect(JSON.parse(await lines.first()).err).to.include({ message: 'bad address', stack: 'Error: bad address' });
  });

  it('may throw or reject, and the worker goes on', async () => {
    const warned = once(process, 'warning');
    const notices = open({ logger: { warn: () => expect.fail('disk full'), error: () => Promise.reject(new Error('disk full')) } });
    await failTwice(notices);
    expect((await warned)[0].message).to.match(/^The logger failed to write: Message/);
    expect(await notices.deadLetters('cards')).to.have.length(1);
  });

  it('is refused without its methods', () => {
    expect(thrownBy(() => open({ logger: {} as never })).message).to.equal('logger must have the methods warn and error');
  });

  it("is Nest's by default, which prints a failed attempt with its stack", async () => {
    const app = await Test.createTestingModule({ imports: [NoticesModule.forRoot({ pipe: new MemoryPipe() })] }).compile();
    NestLogger.overrideLogger(new ConsoleLogger());
    const write = Reflect.get(process.stderr, 'write');
    let printed = '';
    process.stderr.write = (text) => ((printed += stripVTControlCharacters(String(text))), true);
    await failTwice(app.get(NOTICES)).finally(() => (process.stderr.write = write));
    await app.close();
    expect(printed).to.match(/ERROR \[Notices\] Message \S+ on "cards", attempt 1, failed and is retried in 0 ms: 100%s declined/);
    expect(printed).to.include('    at decline').and.include('Caused by Error: no funds');
  });
});
