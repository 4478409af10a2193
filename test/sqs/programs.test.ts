import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { eventually, Log } from '../../lib/testing/waiting.js';
import { examplesIn } from '../package/examples.js';
import { useSqs } from './rig.js';

const source = (path) => new URL(`../../${path}`, import.meta.url);
const dataUrl = (code) => `data:text/javascript,${encodeURIComponent(code)}`;

/** Node's arguments for a process in which a package is not installed. */
function without(name) {
  const hook = `import Module from 'node:module';
    const { require } = Module.prototype;
    Module.prototype.require = function (id) { return require.call(this, id === '${name}' ? 'not-installed' : id); };`;
  return ['--import', dataUrl(hook)];
}

describe('SQS pipe: programs', () => {
  const rig = useSqs();

  it('runs a CommonJS program of callbacks with nothing awaited', async () => {
    const program = `
      const notices = require('notices')();
      const order = {};
      notices.notify(order);
      notices.subscribe('channel:order', (err, payload) => console.log('heard', payload));
      order.notifyPublish('channel:order', { id: 1 });
      order.notifyQueue('queue:invoices', { id: 2 });
      order.notifyDequeue('queue:invoices', (err, message) => {
        console.log('took', message.payload());
        message.ack();
      });`;
    const { lines, complaints } = rig.run(program, { commonJs: true });
    expect([(await lines.reach(2)).toSorted(), complaints.items]).to.eql([['heard { id: 1 }', 'took { id: 2 }'], []]);
  });

  it('runs a worker that closes on SIGTERM, without the SNS client installed', async () => {
    const program = `
      const notices = createNotices();
      await notices.publish('news', 1).catch((error) => console.log(error.code, error.message));
      await notices.notify({}).notifyQueue('invoices', { due: new Date(0) });
      notices.work('invoices', async (message) => console.log(message.payload().due.toISOString()), { concurrency: 20 });
      process.once('SIGTERM', () => notices.close());`;
    const { child, lines, exited } = rig.run(program, { args: without('@aws-sdk/client-sns') });
    const [refusal, due] = await lines.reach(2);
    expect(refusal).to.match(/^UNSUPPORTED .*npm install @aws-sdk\/client-sns/);
    child.kill('SIGTERM');
    expect([due, (await exited)[0]]).to.eql(['1970-01-01T00:00:00.000Z', 0]);
    expect(await rig.open().stats('invoices')).to.include({ waiting: 0, processing: 0 });
  });

  it('says what to install when the SQS client is missing', async () => {
    const { lines } = rig.run("createNotices().queue('jobs', 1).catch((error) => console.log(error.message));", {
      args: without('@aws-sdk/client-sqs'),
    });
    expect(await lines.first()).to.include('npm install @aws-sdk/client-sqs');
  });

  it('runs the example in the docs', async () => {
    const [orders, failed] = await Promise.all(
      ['orders', 'failed'].map(async (QueueName) => (await rig.sqs.createQueue({ QueueName })).QueueUrl),
    );
    const code = examplesIn('docs/reference/sqs.md')
      .find(({ language }) => language === 'js')!
      .code.replace(
        "import { createNotices } from 'notices';",
        `Object.assign(process.env, { ORDERS_URL: '${orders}', FAILED_ORDERS_URL: '${failed}' });`,
      );
    expect(await rig.run(code).lines.first()).to.equal('order 7');
  });
});

describe('SQS pipe: the IAM policies in the docs', () => {
  const rig = useSqs();
  const page = readFileSync(source('docs/reference/sqs.md'), 'utf8');
  const open = () => rig.open({ namespace: 'shop' });

  /** Returns a check that the policy allows every request made from here on. */
  function under(heading) {
    const statements = JSON.parse(new RegExp(`### ${heading}\\n[^]*?\`\`\`json([^]*?)\`\`\``).exec(page)![1]);
    const start = rig.requests.length;
    return () => {
      const needed = rig.requests.slice(start).map(({ service, action, input }) => {
        const name = (input.QueueUrl ?? input.QueueName ?? input.Name ?? input.TopicArn ?? '').split(/[/:]/).at(-1);
        return [`${service}:${action.replace(/Batch$/, '')}`, `arn:aws:${service}:region:account:${name}`];
      });
      const covers = (pattern, arn) => new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(arn);
      const allowed = ([action, arn]) =>
        statements.some(({ Action, Resource }) => Action.includes(action) && [Resource].flat().some((each) => covers(each, arn)));
      expect(needed.length).to.be.above(3);
      expect(needed.filter((need) => !allowed(need) && !need[1].endsWith('probe'))).to.eql([]);
    };
  }

  it('allow sending, then working', async () => {
    const sending = under('Sending');
    const sender = open();
    await Promise.all([sender.queue('jobs', 1), sender.queue('jobs.fifo', 1, { dedupeId: 'a' })]);
    await sleep(300);
    await sender.queue('jobs.fifo', 1, { dedupeId: 'a' });
    sending();
    const [working, notices, dead] = [under('Working'), open(), new Log()];
    notices.on('dead', dead.add);
    notices.work('jobs', () => Promise.reject(new Error('broken')), { attempts: 2, backoffMs: 0, exclusive: true });
    await dead.first();
    await notices.close();
    working();
  });

  it('allow subscribing, then publishing', async () => {
    const [subscribing, subscriber] = [under('Subscribing'), open()];
    for (const pattern of ['a', 'b']) await subscriber.subscribe(pattern, () => {});
    await eventually(() => expect(rig.made('DeleteMessageBatch')).to.have.length(1));
    await subscriber.close();
    subscribing();
    await open().bind('news', 'jobs');
    const publishing = under('Publishing');
    await open().publish('news', 1);
    publishing();
  });

  it('allow managing', async () => {
    const notices = open();
    await notices.queueMany('jobs', [1, 2]);
    await (await notices.dequeue('jobs'))!.reject('unwanted');
    const managing = under('Managing');
    await Promise.all([
      notices.bind('news', 'jobs'),
      notices.configureQueue('jobs', { ttlMs: 60_000 }),
      notices.queues(),
      notices.diagnose(),
    ]);
    for (const method of ['stats', 'peek', 'deadLetters', 'redrive', 'flushQueue', 'deleteQueue']) await notices[method]('jobs');
    managing();
  });
});
