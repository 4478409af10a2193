import type { Host } from '../../lib/pipe/index.js';
import { readValue } from '../../lib/store/values.js';
import { hasEnded, type MessageRecord } from '../../lib/tracking/record.js';
import { REUSED_ID, uniqueId } from './history.js';
import { PROGRAM_QUEUE } from './workloads/programs.js';
import type { World } from './world.js';

/** After each write to a record, reads it and its message's status into the history. */
export async function reportRecords(world: World): Promise<void> {
  const { storage, queues, auditor, history, timeline } = world;
  const { store } = storage.open({ status() {}, local: {} } as unknown as Host);

  async function readFlow(key: string, id: string): Promise<void> {
    const [entry] = (await store!.get(PROGRAM_QUEUE, [key])).entries;
    const record = entry && readValue<MessageRecord>(entry.value);
    history.emit('recorded', id, record);
    if (!record) return;
    const flow = history.flowOf(uniqueId(id, record.uid));
    if (hasEnded(record) && !(flow.record && hasEnded(flow.record))) {
      const undisturbed = flow.passes.filter(({ run }) => world.isUndisturbed(run));
      flow.endings.push({ state: record.state, error: record.error?.message ?? '', moment: timeline.count, undisturbed });
    }
    flow.record = record;
  }

  function read(queue: string, key: string): void {
    const id = key.slice('record:'.length);
    if (queue === PROGRAM_QUEUE) void readFlow(key, id);
    if (id === REUSED_ID) return;
    auditor.status(queue, id).then(
      (status) => history.emit('status', queue, id, status),
      (error) => history.emit('problem', error),
    );
  }

  for (const queue of queues.keys()) await store!.watch(queue, 'record', (keys) => keys?.forEach((key) => read(queue, key)));
}
