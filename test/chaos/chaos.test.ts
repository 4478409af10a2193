import { expect } from 'chai';
import { needsPostgres } from '../servers/postgres.js';
import { needsRabbitMQ } from '../servers/rabbitmq.js';
import { needsRedis } from '../servers/redis.js';
import { Ledger } from './ledger.js';
import { faultsOf, runChaos } from './run.js';

describe('the chaos ledger', () => {
  const audit = (text: string, deadIds: string[]) => new Ledger().read(text).audit(deadIds);
  const ledger = (...lines: string[]): string => lines.map((line) => `${line}\n`).join('');

  it('counts a confirmed message as lost unless it was handled or is a dead letter', () => {
    const text = ledger('confirmed p-1', 'handled p-2', 'confirmed p-2', 'confirmed p-3', 'doubtful p-4', 'handled p-2');
    expect(audit(text, ['p-3'])).to.deep.include({ confirmed: 3, failed: 1, dead: 1, duplicates: 1, lost: ['p-1'] });
  });

  it("tells a key's broken order from a late duplicate", () => {
    const confirmed = [1, 2, 3, 4].map((place) => `confirmed p-${place}`);
    const text = ledger(...confirmed, 'handled p-1 a', 'handled p-4 b', 'handled p-2 a', 'handled p-1 a', 'handled p-3 b');
    expect(audit(text, [])).to.deep.include({ misordered: ['p-3'], duplicates: 1 });
  });

  it('counts as backlog only what no handler has seen, however the file is cut into parts', () => {
    const text = ledger('confirmed p-1', 'confirmed p-2', 'rejected p-2', 'handled p-30', 'confirmed p-30', 'handled p-30');
    expect(text.split('').reduce((all, character) => all.read(character), new Ledger())).to.include({ backlog: 1, duplicates: 1 });
  });

  it('excuses only what a server confirmed while it was forgetting', () => {
    const text = ledger('confirmed p-1', 'forgetting', 'confirmed p-2', 'confirmed p-3', 'remembering', 'confirmed p-4', 'handled p-3');
    expect(audit(text, [])).to.deep.include({ confirmed: 4, forgotten: 1, lost: ['p-1', 'p-4'] });
  });

  it('wants one row for each message that has an effect, whatever its handler says', () => {
    const confirmed = [1, 2, 3].map((place) => `confirmed p.tx-${place}`);
    const atRisk = ['forgetting', 'confirmed p.tx-4', 'confirmed p.tx-5', 'committed p.tx-4', 'remembering', 'committed p.tx-5'];
    const result = new Ledger().read(ledger(...confirmed, 'begun p.tx-3', ...atRisk)).audit(['p.tx-3'], ['p.tx-1', 'p.tx-2', 'p.tx-2']);
    expect(result).to.deep.include({ lost: ['p.tx-3', 'p.tx-5'], doubled: ['p.tx-2'], forgotten: 1 });
  });

  it('catches a message that arrives after it was reported as not stored', () => {
    expect(audit(ledger('refused p-1', 'refused p-2', 'doubtful p-3', 'handled p-2', 'handled p-3'), []).ghosts).to.deep.equal(['p-2']);
  });
});

describe('a short chaos run', function () {
  this.timeout(180_000);

  it('on Redis loses just the message that was deleted on purpose', async function () {
    needsRedis(this);
    const report = await runChaos({ broker: 'redis', seed: 1, messages: 10_000, faults: faultsOf('redis'), plantLoss: true });
    expect(report.confirmed).to.be.at.least(10_000);
    expect(report).to.deep.include({ lost: [report.planted], misordered: [], ghosts: [] });
  });

  it('on PostgreSQL loses just the message that was deleted on purpose', async function () {
    needsPostgres(this);
    const report = await runChaos({ broker: 'postgres', seed: 1, messages: 10_000, faults: faultsOf('postgres'), plantLoss: true });
    expect(report.confirmed).to.be.at.least(10_000);
    expect(report.effects).to.be.above(300);
    expect(report).to.deep.include({ lost: [report.planted], misordered: [], ghosts: [], doubled: [] });
  });

  it('on RabbitMQ loses nothing', async function () {
    needsRabbitMQ(this);
    const report = await runChaos({
      broker: 'rabbitmq',
      seed: 1,
      messages: 5000,
      faults: ['worker killed', 'replies lost', 'broker killed'],
    });
    expect(report.confirmed).to.be.at.least(5000);
    expect(report).to.deep.include({ lost: [], ghosts: [] });
  });
});
