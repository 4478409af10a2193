import type { FindOptions, Notices } from '../../../lib/index.js';
import { readValue } from '../../../lib/store/values.js';
import { idAt } from '../../../lib/tracking/indexes.js';
import { hasEnded, type MessageRecord } from '../../../lib/tracking/record.js';
import { json } from '../describe.js';
import type { World } from '../world.js';
import type { Invariant } from './invariant.js';

const STATES = ['delayed', 'waiting', 'running', 'done', 'dead', 'cancelled'] as const;

async function findAll(notices: Notices, queue: string, options: FindOptions): Promise<string[]> {
  const ids: string[] = [];
  for (let cursor: string | undefined; ;) {
    const page = await notices.find(queue, { ...options, limit: 7, cursor });
    ids.push(...page.records.map(({ id }) => id));
    if (!(cursor = page.cursor)) return ids;
  }
}

function recordsOf({ storage }: World, queue: string): Map<string, MessageRecord> {
  const entries = (storage.getState().store ?? []).filter((entry) => entry.queue === queue && entry.key.startsWith('record:'));
  return new Map(entries.map(({ key, value }) => [key.slice('record:'.length), readValue<MessageRecord>(value)]));
}

/** By each filter, `find` lists just the messages whose status matches, each once. No entry of an index is without its record. */
export const findAgreesWithStatus: Invariant = (world, fail) => ({
  async atEnd() {
    const { auditor, storage } = world;
    for (const queue of world.queues.keys()) {
      const records = recordsOf(world, queue);
      for (const { key, ...entry } of storage.getState().store ?? []) {
        if (entry.queue !== queue || !key.startsWith('index:')) continue;
        const [record, index] = [records.get(idAt(key.split(':').slice(-3).join(':'))), key.split(':')[1]!];
        const isLasting = entry.expiresAt === undefined;
        const isRight = record && (index === 'open' ? !hasEnded(record) : [record.state, 'key', 'tag'].includes(index));
        if (isLasting && !isRight) fail(`${key} is left over`);
      }
      // Those that are kept for no time may go out of sight between two looks.
      const lasting = (ids: string[]) => ids.filter((id) => records.get(id)?.keepMs !== 0).toSorted();
      const statuses = (await Promise.all(lasting([...records.keys()]).map((id) => auditor.status(queue, id)))).filter((each) => !!each);
      const filters: FindOptions[] = [
        {},
        ...STATES.map((state) => ({ state })),
        ...[...new Set(statuses.flatMap(({ key }) => key ?? []))].map((key) => ({ key })),
        ...[...new Set(statuses.flatMap(({ tags }) => tags))].map((tag) => ({ tag })),
      ];
      for (const filter of statuses.length > 0 ? filters : [{}]) {
        const { state, key, tag } = filter;
        const matching = statuses.filter((each) => (state ?? each.state) === each.state && (key ?? each.key) === each.key);
        const expected = matching.filter(({ tags }) => tag === undefined || tags.includes(tag)).map(({ id }) => id);
        const found = lasting(await findAll(auditor, queue, filter));
        if (found.join() !== expected.join()) fail(`find(${queue}, ${json(filter)}) gives ${json(found)}, and status ${json(expected)}`);
      }
    }
  },
});

/** A log has no gap and no line twice, and has the lines of the run whose result is the message's. */
export const logsAreWhole: Invariant = ({ history, auditor }, fail) => ({
  async atEnd() {
    for (const [id, queue] of new Map(history.runs.filter(({ logged }) => logged).map((run) => [run.id, run.queue]))) {
      const status = await auditor.status(queue, id);
      if (!status) continue;
      const values: unknown[] = [];
      for await (const { index, value } of auditor.logs(queue, id))
        if (values.push(value) !== index + 1) fail(`line ${values.length - 1} of ${id} has the index ${index}`);
      if (new Set(values).size < values.length) fail(`${id} has the log ${json(values)}`);
      const run = history.runs.find((each) => each.id === id && status.state === 'done' && each.result === status.result);
      const missing = run?.logged?.filter((line) => !values.includes(line)) ?? [];
      if (missing.length > 0) fail(`the log of ${id} lacks ${json(missing)}`);
    }
  },
});
