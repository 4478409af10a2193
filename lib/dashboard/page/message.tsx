import type { VNode } from 'preact';
import type { FailureView, MessageReport, StatusView } from '../story-views.js';
import { errorLine, type Settings } from '../views.js';
import { useChanges, type Question } from './changes.js';
import { Log } from './log.js';
import { Action, errorFacts, Facts, Heading, MessageLink, Payload, Placeholder, QueueLink, StateBadge, Time } from './parts.js';
import { linkTo } from './place.js';
import { SearchLink, Tags } from './search.js';
import { post, urlOf, useAnswer, useVersion } from './server.js';
import { Steps } from './steps.js';
import { format, quoted, visible } from './words.js';

const CANCEL: Question = {
  title: 'Cancel this message?',
  detail: 'It will not start again, and its children are cancelled too. A handler that is running it is told to stop.',
  verb: 'Cancel message',
  kind: 'danger',
};

const WAITS = { sleep: 'The end of sleep', event: 'Event', gather: 'The children of', step: 'The next try of step' };

export function MessageView({ queue, id, settings }: { queue: string; id: string; settings: Settings }): VNode {
  const [version, reload] = useVersion(settings);
  const answer = useAnswer<MessageReport>(urlOf('message', { queue, id }), settings.refreshMs, version);
  const changes = useChanges(settings, reload);
  const { status, steps = [] } = answer.value ?? {};
  const ended = status?.finishedAt !== undefined;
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
              {!status.waitingFor && (
                <Action off={changes.busy || status.state !== 'delayed'} onClick={() => changes.run(runNow)}>
                  Run now
                </Action>
              )}
              <Action off={changes.busy || ended || status.cancelling} kind="danger" onClick={() => changes.ask(CANCEL, cancel)}>
                Cancel message
              </Action>
            </>
          )}
        </div>
        {changes.status}
        <Placeholder answer={answer} settings={settings} empty={!status}>
          This queue has no record of this id. Only a message sent with <code>track</code> or <code>tags</code> has one, until some time
          after it ends. Look among the <a href={linkTo({ queue })}>waiting messages</a> or the{' '}
          <a href={linkTo({ queue, show: 'dead' })}>dead letters</a>, or <SearchLink queue={queue}>search the history</SearchLink>.
        </Placeholder>
        {status && <Status queue={queue} status={status} />}
      </section>
      {status && status.failures.length > 0 && <Failures failures={status.failures} />}
      {steps.length > 0 && <Steps steps={steps} flow={{ queue, id, ended, settings, changes }} />}
      {status && <Log key={status.createdAt} queue={queue} id={id} settings={settings} />}
    </>
  );
}

function Status({ queue, status }: { queue: string; status: StatusView }): VNode {
  const { key, tags, parent, waitingFor, payload, progress, result, error, failures } = status;
  const time = (iso: string | undefined): VNode | undefined => (iso ? <Time iso={iso} /> : undefined);
  return (
    <div class="body">
      <Facts
        facts={[
          ['State', <StateBadge state={status.state} />],
          ['Cancel', status.cancelling ? 'Asked for. It has yet to stop, or to undo its steps.' : undefined],
          ['Waiting for', waitingFor && `${WAITS[waitingFor.kind]} ${quoted(waitingFor.name)}`],
          [waitingFor?.kind === 'event' ? 'Times out' : 'Due', time(status.dueAt)],
          ['Parent', parent === 'hidden' ? 'In a queue that this dashboard does not show' : parent && <MessageLink {...parent} />],
          [
            'Key',
            key && (
              <SearchLink queue={queue} filters={{ key }}>
                {visible(key)}
              </SearchLink>
            ),
          ],
          ['Tags', tags.length > 0 ? <Tags queue={queue} tags={tags} /> : undefined],
          ['Attempts', format(status.attempt)],
          ['Created', time(status.createdAt)],
          ['Last started', time(status.startedAt)],
          ['Ended', time(status.finishedAt)],
          ['Payload', payload ? <Payload payload={payload} /> : 'Not available. It may be over 64 KiB, or undecodable.'],
          ['Progress', progress && <Payload payload={progress} />],
          ['Result', result && <Payload payload={result} />],
          // The list of failed attempts has its causes and stack.
          ...(failures.length > 0 ? [] : errorFacts(error)),
          ['Last error', failures.length > 0 ? error && errorLine(error) : undefined],
        ]}
      />
    </div>
  );
}

function Failures({ failures }: { failures: FailureView[] }): VNode {
  return (
    <section class="card" aria-labelledby="failures">
      <h2 id="failures" class="item">
        Failed attempts
      </h2>
      <ol class="rows">
        {failures.map(({ attempt, at, error, step }) => (
          <li key={`${attempt} ${at}`}>
            <details>
              <summary>
                <span class="when">
                  <Time iso={at} />
                </span>
                <span class="clip failure">{visible(`${step === undefined ? '' : `In ${quoted(step)}: `}${errorLine(error)}`)}</span>
                <span class="badge">attempt {attempt}</span>
              </summary>
              <div class="detail">
                <Facts facts={[['Step', step], ...errorFacts(error)]} />
              </div>
            </details>
          </li>
        ))}
      </ol>
    </section>
  );
}
