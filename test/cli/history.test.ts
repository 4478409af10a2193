import { expect } from 'chai';
import { pointInTime } from '../../lib/cli/times.js';
import { eventually } from '../../lib/testing/waiting.js';
import { numbered } from '../dashboard/fixtures.js';
import { useRedis } from '../servers/redis.js';
import { useCommand } from './run.js';

const HOUR_MS = 3_600_000;
const HOSTILE = '\x1b[2J\nforged\u202e';
const SHOWN = '\\u001b[2J\\u000aforged\\u202e';

describe("a message's history, with the command", () => {
  const redis = useRedis();
  const cli = useCommand(() => redis.url);
  const succeeds = async (...args: string[]) => {
    const result = await cli.run(args);
    expect(result.code, result.stderr).to.equal(0);
    return result;
  };
  const waitsFor = (id: string, name: string) =>
    eventually(async () => expect((await cli.notices.status('q', id))!.waitingFor?.name).to.equal(name));

  it('queues with tags, and finds by tag, key and time', async () => {
    const [{ id }] = (await succeeds('queue', 'q', '1', '--tag', 'a', '--tag', 'b\u202e', '--key', 'k', '--json')).json;
    await cli.notices.queue('q', 2, { tags: ['a'] });
    await cli.notices.queue('q', 3, { tags: ['other'], key: 'k' });
    const createdAt = (await cli.notices.status('q', id))!.createdAt.toJSON();
    expect((await succeeds('find', 'q', '--tag', 'a', '--key', 'k', '--since', '1h')).stdout).to.equal(
      `${createdAt}  waiting    attempt 0  ${id}  key "k"  tag "a"  tag "b\\u202e"\n`,
    );
    for (const filter of ['--until=1h', '--since=2999-01-01']) {
      const { stdout, stderr } = await succeeds('find', 'q', filter);
      expect([stdout, stderr.startsWith('No messages found')], filter).to.deep.equal(['', true]);
    }
  });

  it('tags every line of a file', async () => {
    const { code, stderr } = await cli.run(['queue', 'q', '--file', '-', '--tag', 'import'], { input: '1\n2\n' });
    expect(code, stderr).to.equal(0);
    expect((await cli.notices.find('q', { tag: 'import' })).records).to.have.length(2);
  });

  it('reads on past empty pages, and stops at --limit', async () => {
    const old = await cli.notices.queueMany('q', numbered(2), { tags: ['a'] });
    await Promise.all(old.map((id) => cli.notices.cancel('q', id)));
    await cli.notices.queueMany('q', numbered(25), { tags: ['a'] });
    expect((await cli.notices.find('q', { tag: 'a', state: 'cancelled', limit: 1 })).records).to.deep.equal([]);
    const { json, stderr } = await succeeds('find', 'q', '--tag', 'a', '--state', 'cancelled', '--limit', '1', '--json');
    expect(json).to.have.length(1);
    expect(json[0]).to.deep.include({ state: 'cancelled', key: null, tags: ['a'] });
    expect(stderr).to.include('There may be more');
    expect((await succeeds('find', 'q', '--all', '--json')).json).to.have.length(27);
  });

  it('refuses an empty tag, a second tag, and a time that is impossible or has no zone', async () => {
    for (const filter of [['--tag='], ['--tag=a', '--tag=b']]) expect((await cli.run(['find', 'q', ...filter])).code).to.equal(2);
    for (const text of ['', '7', '2027-02-30', '2027-13-01', '2027-01-31T09:00', '2027-01-31T25:00Z', '99999999999d'])
      expect(() => pointInTime(text), text).to.throw('It must be a date');
    expect(pointInTime('2027-01-31T00:30+01:00').toJSON()).to.equal('2027-01-30T23:30:00.000Z');
  });

  it('follows a log until an event ends the flow, and reads it from an index', async () => {
    cli.notices.work('q', async (message) => {
      await message.log(HOSTILE);
      await message.log({ got: await message.waitForEvent('approval'), big: 1n });
    });
    const id = await cli.notices.queue('q', 1, { track: true });
    const [following, stopped] = [cli.start(['logs', 'q', id, '--follow']), cli.start(['logs', 'q', id, '-f', '--json'])];
    await Promise.all([following.prints(/forged/), stopped.prints(/forged/)]);
    const interrupted = await stopped.interrupt();
    expect([interrupted.code, interrupted.json.map(({ value }) => value)]).to.deep.equal([0, [HOSTILE]]);

    expect((await succeeds('event', 'q', id, 'approval', '{"by":"ada"}', '--json')).json).to.deep.equal([{ id, event: 'approval' }]);
    const { code, stdout } = await following.ended;
    expect([code, stdout.replace(/\S+Z/g, 'TIME')]).to.deep.equal([
      0,
      `0  TIME  attempt 1  ${SHOWN}\n1  TIME  attempt 1  { got: { by: 'ada' }, big: 1n }\n`,
    ]);
    const { json } = await succeeds('logs', 'q', id, '--after', '0', '--json');
    expect(json.map(({ index, value }) => [index, value])).to.deep.equal([[1, { got: { by: 'ada' }, big: { $bigint: '1' } }]]);
    const late = await cli.run(['event', 'q', id, 'approval']);
    expect([late.code, late.stderr.includes('has ended')]).to.deep.equal([1, true]);
    expect((await cli.run(['logs', 'q', 'unknown', '--follow'])).code).to.equal(1);
  });

  it('sends an event once for each --dedupe-id', async () => {
    const id = await cli.notices.queue('q', 1, { track: true });
    await cli.notices.sendEvent('q', id, 'vote', 'first', { dedupeId: 'd' });
    await succeeds('event', 'q', id, 'vote', '"again"', '--dedupe-id', 'd');
    await cli.notices.sendEvent('q', id, 'vote', 'second');
    cli.notices.work('q', async (message) => [await message.waitForEvent('vote'), await message.waitForEvent('vote')]);
    expect(await cli.notices.result('q', id)).to.deep.equal(['first', 'second']);
  });

  it("tells a flow's whole story, and a child's parent", async () => {
    cli.notices.work('parts', (message) => (message.payload() === 2 ? message.reject('no') : undefined));
    const children = [1, 2].map((payload) => ({ queue: 'parts', payload }));
    const handler = async (message) => {
      await message.step('charge', () => (message.attempt === 1 ? Promise.reject(new Error(HOSTILE)) : 5));
      await message.gather('ship', children).catch(() => {});
      await message.waitForEvent('approval', { timeoutMs: HOUR_MS });
    };
    cli.notices.work('q', handler, { backoffMs: 0 });
    const id = await cli.notices.queue('q', { big: 1n }, { key: 'k', tags: ['a', 'b'] });
    await waitsFor(id, 'approval');

    const [shown] = (await succeeds('message', 'show', 'q', id, '--state', 'dead', '--json')).json;
    expect(shown).to.deep.include({ payload: { big: { $bigint: '1' } }, waitingFor: { kind: 'event', name: 'approval' } });
    const [child] = shown.steps[1].children;
    const { stdout } = await succeeds('message', 'show', 'q', id, '--offset', '1');
    expect(stdout.replace(/\S+\dZ/g, 'TIME').split('\n')).to.include.members([
      '  waiting  for event "approval"',
      '  key      "k"',
      '  tags     "a", "b"',
      '  due      TIME',
      '  payload  { big: 1n }',
      `  failure  attempt 1 at TIME, in "charge": Error: ${SHOWN}`,
      '  step     charge: done, 5',
      '  gather   ship: failed, 2 messages (1 done, 1 dead), 1 listed',
      `    ${child.id}  dead       parts`,
      '  event    approval: waiting, none received, until TIME',
    ]);
    expect((await succeeds('message', 'show', 'parts', child.id)).stdout).to.include(`parent   ${id} in q`);
  });

  it('lists the schedules of one queue and prefix, with payloads that JSON cannot hold', async () => {
    for (const [id, queue] of Object.entries({ 'acme:a': 'q', 'acme:b': 'other', 'zenith:a': 'q' }))
      await cli.notices.schedule(id, { queue, everyMs: HOUR_MS, payload: 1n });
    const [{ schedules }] = (await succeeds('schedule', 'list', '--queue', 'q', '--prefix', 'acme:', '--json')).json;
    expect(schedules.map(({ id, payload }) => [id, payload])).to.deep.equal([['acme:a', { $bigint: '1' }]]);
  });
});
