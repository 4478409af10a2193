import { expect } from 'chai';
import type { Pipe } from '../../lib/pipe/index.js';
import { conformance } from '../../lib/testing/index.js';
import { withConnections } from '../../lib/testing/overrides.js';
import { MemoryPipe } from '../../pipes/memory/index.js';
import { killPrograms, runModule } from '../support/programs.js';

/** A memory pipe whose connections `spoil` has altered. */
function spoiled(spoil: (connection: any) => void): Pipe {
  const pipe = new MemoryPipe();
  const open = (host) => {
    const connection = pipe.open(host);
    spoil(connection);
    return connection;
  };
  return { traits: pipe.traits, open };
}

function rewrite(target, method: string, change: (items: any[]) => any[]): void {
  const original = target[method].bind(target);
  target[method] = (items, ...rest) => original(change(items), ...rest);
}
const sends = (change) => (connection) => rewrite(connection, 'send', change);
const dispositions = (change) => (connection) => {
  const consume = connection.consume.bind(connection);
  connection.consume = (...args) => {
    const consumer = consume(...args);
    rewrite(consumer, 'settle', (all) => all.map(change));
    return consumer;
  };
};

async function outcome(pipe: Pipe, title: string): Promise<string> {
  const cases = new Map<string, () => Promise<void>>();
  conformance(() => pipe, { describe: (_, body) => body(), it: (name, body) => cases.set(name, body) });
  const body = [...cases].find(([name]) => name.startsWith(title))![1];
  let result = 'passed';
  await body.call({ skip: () => (result = 'skipped') }).catch(() => (result = 'failed'));
  return result;
}

describe('the conformance suite', () => {
  afterEach(killPrograms);

  const faults: [string, (connection) => void, string][] = [
    ['stores twice', sends((batch) => [...batch, ...batch]), 'keeps apart queues'],
    ['reorders', sends((batch) => batch.toReversed()), 'returns the ids of queueMany in order'],
    ['ignores delays', sends((batch) => batch.map((item) => ({ ...item, delayMs: 0 }))), 'holds each message for its own delay'],
    ['drops headers', sends((batch) => batch.map((item) => ({ ...item, headers: undefined }))), 'carries id, headers'],
    ['ignores keys', sends((batch) => batch.map((item) => ({ ...item, key: undefined }))), 'dequeues one message of a key at a time'],
    [
      'spends an attempt on a release',
      dispositions((each) => (each.kind === 'release' ? { ...each, kind: 'retry', delayMs: 0, failures: 1 } : each)),
      'hands back what was dequeued',
    ],
  ];
  for (const [fault, spoil, title] of faults) {
    it(`fails a pipe that ${fault}`, async () => {
      expect([await outcome(new MemoryPipe(), title), await outcome(spoiled(spoil), title)]).to.deep.equal(['passed', 'failed']);
    });
  }

  it('skips what needs a missing facet, and checks that it is refused', async () => {
    const pipe = withConnections(new MemoryPipe(), () => ({ peek: undefined }));
    expect([await outcome(pipe, 'peeks at'), await outcome(pipe, 'accepts peek')]).to.deep.equal(['skipped', 'passed']);
  });

  it('sees mandatory refused by a pipe with channels but no bindings, and each setting that a pipe leaves out', async () => {
    const supporting = (name) => withConnections(new MemoryPipe(), ({ settings }) => ({ settings: { ...settings!, supported: [name] } }));
    const unbound = withConnections(new MemoryPipe(), () => ({ bindings: undefined }));
    const outcomes = await Promise.all([
      outcome(unbound, 'accepts mandatory'),
      outcome(supporting('ttlMs'), 'accepts maxLength'),
      outcome(supporting('maxLength'), "accepts a queue's ttlMs"),
    ]);
    expect(outcomes).to.deep.equal(['passed', 'passed', 'passed']);
  });

  it('runs from notices/testing under node:test', async () => {
    const { code, stdout } = await runModule(`
      import { describe, it } from 'node:test';
      import { MemoryPipe } from 'notices/memory';
      import { conformance } from 'notices/testing';
      const only = (title, body) => title === 'payloads' && describe(title, body);
      conformance(() => new MemoryPipe({ copy: false }), { describe: only, it });
    `);
    expect(code, stdout).to.equal(0);
    expect(stdout)
      .to.match(/\bpass [1-9]/)
      .and.match(/\bskipped [1-9]/);
  });
});
