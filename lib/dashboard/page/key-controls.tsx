import type { VNode } from 'preact';
import type { KeyReport, KeyRow } from '../views.js';
import type { Changes, Question } from './changes.js';
import { Action } from './parts.js';
import { PauseButton } from './pause.js';
import { get, post, urlOf } from './server.js';
import { counted, format, quoted } from './words.js';

function flushQuestion(queue: string, { key, waiting, delayed, processing }: KeyReport): Question {
  const running = processing > 0 ? `${counted(processing, 'running message')} may finish, but will not be tried again. ` : '';
  return {
    title: `Flush ${counted(waiting + delayed, 'message')} of key ${quoted(key)} from ${queue}?`,
    detail:
      `This deletes ${format(waiting)} waiting and ${format(delayed)} delayed, and any that arrive before it ends. ` +
      `${running}Dead letters stay. This cannot be undone.`,
    verb: 'Flush',
    kind: 'danger',
  };
}

export function KeyControls({ queue, row: { key, paused }, changes }: { queue: string; row: KeyRow; changes: Changes }): VNode {
  const flush = (): Promise<string> => post('flush-key', { queue, key }).then(() => `Flushed key ${quoted(key)}.`);
  const askToFlush = (): void =>
    changes.run(async () => {
      // The row's count may be old, and leaves out delayed messages.
      const now = await get<KeyReport>(urlOf('key', { queue, key }));
      if (now.waiting + now.delayed + now.processing === 0) return `Key ${quoted(key)} has no messages to flush.`;
      changes.ask(flushQuestion(queue, now), flush);
      return '';
    });
  return (
    <>
      <PauseButton paused={paused} changes={changes} send={(verb) => post(`${verb}-key`, { queue, key })} />
      <Action single off={changes.busy} kind="danger" onClick={askToFlush}>
        Flush
      </Action>
    </>
  );
}
