import type { MessageStatus } from '../../../lib/index.js';
import { json } from '../describe.js';
import type { Hold } from '../history.js';
import type { Invariant } from './invariant.js';

/** A record that is `done` or `cancelled` never changes, and its message never starts again. Only a redrive changes a `dead` one. */
export const finalStaysFinal: Invariant = (world, fail) => {
  const { history, timeline, settings } = world;
  const ended = new Map<string, { status: MessageStatus; at: number }>();
  const undoing = new Set<string>();
  const show = ({ state, result }: MessageStatus) => `${state} (${json(result)})`;
  history.on('status', (queue, id, status) => {
    if (history.flows.get(id)?.record?.undoing) undoing.add(id);
    const before = ended.get(id)?.status;
    if (!status || (before && show(before) === show(status))) return;
    if (before && !(before.state === 'dead' && history.callsOf('redrive', queue).length > 0))
      fail(`${id} was ${show(before)}, and then ${show(status)}`);
    if (status.finishedAt) ended.set(id, { status, at: timeline.now });
    else ended.delete(id);
  });
  history.on('started', (run) => {
    // A pass that undoes counts as running while it reads its journal, so a flush can come between that and its handler.
    const end = undoing.has(run.id) && history.callsOf('flushQueue', run.queue).length > 0 ? undefined : ended.get(run.id);
    // The answer that let it start may have been on its way.
    if (end && end.status.state !== 'dead' && end.at < run.startedAt - 2 * settings.latencyMs && world.isUndisturbed(run))
      fail(`${run.label} started after it was ${end.status.state}`);
  });
};

/** A result is what a handler of that message returned, and on a fenced broker its last holder. */
export const trueResults: Invariant = ({ history, settings }, fail) => {
  const results = new Map<string, unknown>();
  const isLater = (a: Hold, b: Hold) => history.holds.indexOf(a) > history.holds.indexOf(b);
  history.on('status', (_, id, status) => status?.state === 'done' && results.set(id, status.result));
  history.on('answered', ({ method, id, value, error }) => {
    // Whoever was waiting hears of an end that `status` never shows, where `keepMs` is 0.
    if (method === 'result' && !error && !results.has(id!)) results.set(id!, value);
    if (method === 'result' && !error && value !== results.get(id!))
      fail(`result gave ${json(value)}, and status ${json(results.get(id!))}`);
  });
  history.on('stepped', (_, { name, value }) => {
    if (Array.isArray(value) && !value.every((each) => [...results.values()].includes(each))) fail(`${name} gave ${json(value)}`);
  });
  return {
    atEnd() {
      for (const [id, result] of results) {
        const run = history.runs.find((each) => each.id === id && each.ending === 'returned' && each.result === result);
        if (!run) fail(`no handler of ${id} returned its result, ${json(result)}`);
        else if (!settings.separateStore && history.runs.some((other) => other.id === id && isLater(other.hold, run.hold)))
          fail(`${json(result)} is the result, though a later holder ran its message`);
      }
    },
  };
};
