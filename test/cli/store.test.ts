import { connect } from 'amqplib';
import { expect } from 'chai';
import { eventually } from '../../lib/testing/waiting.js';
import { Names } from '../../pipes/rabbitmq/names.js';
import { numbered } from '../dashboard/fixtures.js';
import { freePort } from '../servers/ports.js';
import { useRedis } from '../servers/redis.js';
import { useVirtualHost } from '../servers/shared-rabbitmq.js';
import { startSqs, type SqsServer } from '../servers/sqs.js';
import { operatesQueues } from './operating.js';
import { useCommand } from './run.js';

describe('the command with a separate store', () => {
  const redis = useRedis();

  describe('on RabbitMQ', () => {
    const rabbit = useVirtualHost();
    const cli = useCommand(
      () => `${rabbit.url}?management=${encodeURIComponent(rabbit.managementUrl)}`,
      () => redis.url,
    );
    operatesQueues(cli);

    it("knows a missing queue, and invents no time for another program's message, before or after it dies", async () => {
      expect((await cli.run(['info', 'q'])).stdout).to.include('no queue of this name');
      await cli.notices.queue('q', 'ours');
      const connection = await connect(rabbit.url);
      const channel = await connection.createConfirmChannel();
      channel.sendToQueue(new Names(cli.namespace).queue('q'), Buffer.from('"theirs"'));
      await channel.waitForConfirms().finally(() => connection.close());
      expect((await cli.notices.peek('q')).map(({ timestamped }) => timestamped)).to.deep.equal([true, false]);
      for (const _ of [1, 2]) await (await cli.notices.dequeue('q', { waitMs: 10_000 }))!.reject();
      const letters = await cli.notices.deadLetters('q');
      expect(letters.map((each) => [each.timestamped, each.deathTimestamped])).to.deep.equal([
        [true, true],
        [false, true],
      ]);
      expect((await cli.notices.activity('q')).exists).to.equal(true);
    });

    it('gives the total that the management API has, and no figure that it lacks', async () => {
      await cli.notices.queueMany('q', numbered(5));
      cli.notices.work('q', () => {});
      await eventually(async () => expect((await cli.notices.activity('q')).finished).to.equal(5));
      expect((await cli.run(['info', 'q', '--json'])).json[0]).to.include({ finished: 5, failed: null, oldestWaitingMs: null });
    });
  });

  describe('on SQS', () => {
    let sqs: SqsServer;
    before(async () => void (sqs = await startSqs()));
    after(() => sqs.stop());
    const cli = useCommand(
      () => sqs.url,
      () => redis.url,
    );
    operatesQueues(cli);

    it('needs --store or NOTICES_STORE_URL to pause, and says so', async () => {
      const env = { NOTICES_STORE_URL: '' };
      const without = await cli.run(['pause', 'q'], { env });
      expect([without.code, without.stderr.includes('--store')]).to.deep.equal([1, true]);
      expect((await cli.run(['info', 'q', '--json'], { env })).json[0].blockers).to.equal(null);
      expect((await cli.run(['pause', 'q', '--store', redis.url], { env })).code).to.equal(0);
      expect((await cli.notices.queueSettings('q')).paused).to.equal(true);
    });

    it('refuses to act on one key, and leaves the queue alone', async () => {
      await cli.notices.queue('q', 1);
      for (const command of ['keys q', 'purge q --yes --key a', 'pause q --key a']) {
        const { code, stderr } = await cli.run([...command.split(' '), '--json']);
        expect([code, JSON.parse(stderr).code], command).to.deep.equal([1, 'UNSUPPORTED']);
      }
      expect([await cli.notices.length('q'), (await cli.notices.queueSettings('q')).paused]).to.deep.equal([1, false]);
    });

    it('names a store that is away as what holds a queue back, without its password', async () => {
      const { code, stdout, stderr } = await cli.run(['info', 'q', '--store', `redis://app:hunter2@127.0.0.1:${await freePort()}`]);
      expect(code).to.equal(0);
      expect(stdout).to.match(/blocked by +its store, which cannot be reached/);
      expect(stdout + stderr).not.to.include('hunter2');
    });
  });
});
