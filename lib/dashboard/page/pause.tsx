import type { VNode } from 'preact';
import type { Changes } from './changes.js';
import { Action } from './parts.js';

interface PauseProps {
  paused: boolean;
  changes: Changes;
  send: (verb: 'pause' | 'resume') => Promise<unknown>;
}

/** Pauses or resumes a queue or a key. */
export function PauseButton({ paused, changes, send }: PauseProps): VNode {
  // The state shown on the page is the outcome. A sentence would outlive another person's change.
  const toggle = (): void => changes.run(() => send(paused ? 'resume' : 'pause').then(() => ''));
  return (
    <Action single off={changes.busy} kind={paused ? 'primary' : undefined} onClick={toggle}>
      {paused ? 'Resume' : 'Pause'}
    </Action>
  );
}
