import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Settings } from '../views.js';
import { Action } from './parts.js';
import type { Failure } from './server.js';
import { visible } from './words.js';

export interface Question {
  title: string;
  detail: string;
  verb: string;
  kind: 'danger' | 'primary';
}

/** Resolves with a sentence that says what happened. */
type Apply = () => Promise<string>;

export interface Changes {
  busy: boolean;
  run: (apply: Apply) => void;
  /** Runs it only if the visitor agrees. */
  ask: (question: Question, apply: Apply) => void;
  /** Forgets the last outcome, and reads again. */
  refresh: () => void;
  /** The last outcome, and the open question. */
  status: VNode;
}

const WORKING = 'Working…';
// It leaves out the cause, which would stop being true when the broker comes back.
const UNCONFIRMED = 'No confirmation came, so this may have been applied. Check before you try again.';

/** Makes changes one at a time, and calls `reload` after each. */
export function useChanges(settings: Settings, reload: () => void): Changes {
  const [outcome, setOutcome] = useState<{ text: string; failure?: Failure }>({ text: '' });
  const [asking, setAsking] = useState<{ question: Question; apply: Apply } | undefined>(undefined);
  useEffect(() => {
    if (!settings.problem && outcome.failure && !outcome.failure.unconfirmed) setOutcome({ text: '' });
  }, [Boolean(settings.problem)]);

  const line = useRef<HTMLParagraphElement>(null);
  useEffect(() => {
    // The control that was used may be a long way down the page.
    if (outcome.text && outcome.text !== WORKING) line.current?.scrollIntoView({ block: 'nearest' });
  }, [outcome]);

  const run = (apply: Apply): void => {
    setOutcome({ text: WORKING });
    void apply()
      .then(
        (text) => setOutcome({ text }),
        (failure: Failure) => setOutcome({ text: failure.unconfirmed ? UNCONFIRMED : failure.message, failure }),
      )
      .then(reload);
  };
  const busy = outcome.text === WORKING;
  return {
    busy,
    run,
    ask: (question, apply) => setAsking({ question, apply }),
    refresh: () => [busy || setOutcome({ text: '' }), reload()],
    status: (
      <>
        <p ref={line} class={outcome.failure ? `outcome ${outcome.failure.unconfirmed ? 'warning' : 'failure'}` : 'outcome'} role="status">
          {visible(outcome.text)}
        </p>
        {asking && <Dialog question={asking.question} answer={(yes) => [setAsking(undefined), yes && run(asking.apply)]} />}
      </>
    ),
  };
}

function Dialog({ question: { title, detail, verb, kind }, answer }: { question: Question; answer: (yes: boolean) => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => answer(dialog.current!.returnValue === 'yes')}>
      <h2 id="question">{visible(title)}</h2>
      <p>{visible(detail)}</p>
      <div class="toolbar">
        <Action onClick={() => dialog.current!.close()}>{verb.startsWith('Cancel') ? 'Keep it' : 'Cancel'}</Action>
        <Action single kind={kind} onClick={() => dialog.current!.close('yes')}>
          {verb}
        </Action>
      </div>
    </dialog>
  );
}
