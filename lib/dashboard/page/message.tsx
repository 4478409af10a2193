import type { VNode } from 'preact';
import type { MessageReport, Settings, StepView } from '../views.js';
import { useChanges, type Question } from './changes.js';
import { Action, errorFacts, Facts, Heading, Payload, Placeholder, QueueLink, Time } from './parts.js';
import { linkTo } from './place.js';
import { post, urlOf, useAnswer, useVersion } from './server.js';
import { format, visible } from './words.js';

const CANCEL: Question = {
  title: 'Cancel this message?',
  detail: 'It will not start again, and its children are cancelled too. A handler that is running it is told to stop.',
  verb: 'Cancel message',
  kind: 'danger',
};

export function MessageView({ queue, id, settings }: { queue: string; id: string; settings: Settings }): VNode {
  const [version, reload] = useVersion(settings);
  const answer = useAnswer<MessageReport>(urlOf('message', { queue, id }), settings.refreshMs, version);
  const changes = useChanges(settings, reload);
  const { status, steps = [] } = answer.value ?? {};
  const change = (route: string, done: string, notDone: string) => async (): Promise<string> =>
    (await post<{ changed: boolean }>(route, { queue, id })).changed ? done : `Nothing was changed: ${notDone}`;
  const runNow = change('run-message', 'Made it due now.', 'it had started or ended, or was waiting in a step.');
  const cancel = change('cancel', 'Asked for it to be cancelled.', 'it had already ended.');

  return (
    <>
      <Heading>{`Message ${visible(id)}`}</Heading>
      <section class="card" aria-label="Status">
        <div class="item">
          <p class="grow">
            <span class="hint">Queue:</span> <QueueLink name={queue} />
          </p>
          {status && !settings.readOnly && (
            <>
              <Action off={changes.busy || status.state !== 'delayed'} onClick={() => changes.run(runNow)}>
                Run now
              </Action>
              <Action
                off={changes.busy || /done|dead|cancelled/.test(status.state)}
                kind="danger"
                onClick={() => changes.ask(CANCEL, cancel)}
              >
                Cancel message
              </Action>
            </>
          )}
        </div>
        {changes.status}
        <Placeholder answer={answer} settings={settings} empty={!status}>
          This queue has no record of this id. Only a message sent with <code>track</code> has one, until some time after it ends.
        </Placeholder>
        {status && (
          <div class="body">
            <Facts
              facts={[
                ['State', <strong>{status.state}</strong>],
                ['Attempts', format(status.attempt)],
                ['Created', <Time iso={status.createdAt} />],
                ['Ended', status.finishedAt && <Time iso={status.finishedAt} />],
                ['Progress', status.progress && <Payload payload={status.progress} />],
                ['Result', status.result && <Payload payload={status.result} />],
                ...errorFacts(status.error),
              ]}
            />
          </div>
        )}
      </section>
      {steps.length > 0 && (
        <section class="card" aria-labelledby="steps">
          <h2 id="steps" class="item">
            Steps
          </h2>
          <div class="body">
            <Facts facts={steps.map((step) => [step.name, <Step step={step} />])} />
          </div>
        </section>
      )}
    </>
  );
}

function Step({ step }: { step: StepView }): VNode {
  if (step.kind === 'step') return step.value ? <Payload payload={step.value} /> : <>Done, with no value</>;
  if (step.kind === 'sleep')
    return (
      <>
        Sleep until <Time iso={step.until} />
      </>
    );
  if (step.kind === 'event')
    return step.value ? (
      <Payload payload={step.value} />
    ) : (
      <>
        No event received
        {step.until && (
          <>
            , until <Time iso={step.until} />
          </>
        )}
      </>
    );
  const { count, children } = step;
  return (
    <>
      {count === 1 ? '1 child' : `${format(count)} children`}
      {children.length < count && `, ${format(children.length)} shown`}
      {children.map(({ queue, id, state }) => (
        <p key={id}>
          <span class="badge">{state ?? 'no record'}</span> {visible(queue)} <a href={linkTo({ queue, id })}>{visible(id)}</a>
        </p>
      ))}
    </>
  );
}
