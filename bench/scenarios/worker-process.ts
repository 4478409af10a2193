// One of the processes scenario's workers. It is told a queue's name, then "start", then "stop".
import { on } from 'node:events';
import { connect } from '../clients/index.js';
import type { Job, Queue } from '../contract.js';

process.once('disconnect', () => process.exit());
const orders = on(process, 'message');
const client = await connect(JSON.parse(process.argv[2]!) as Job);
let [queue, start, handled] = [undefined as Queue | undefined, (): unknown => undefined, 0];

for await (const [order] of orders) {
  if (order === 'start') {
    start();
    continue;
  }
  if (order === 'stop') await queue!.close();
  else {
    handled = 0;
    queue = await client.open!(order);
    start = await queue.worker(() => void handled++);
  }
  process.send!(handled);
}
