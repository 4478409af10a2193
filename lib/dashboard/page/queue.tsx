import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { UNKNOWN, type QueueSetup, type Settings } from '../views.js';
import { DeadLetters, ErrorGroups } from './dead.js';
import { useCounts } from './history.js';
import { Limits } from './limits.js';
import { Messages, type ListProps } from './messages.js';
import { Heading, Trouble } from './parts.js';
import { linkTo } from './place.js';
import { urlOf, useAnswer, useVersion } from './server.js';
import { Summary } from './summary.js';
import { visible } from './words.js';

const TABS = { waiting: 'Waiting', running: 'Running', delayed: 'Delayed', dead: 'Dead letters', errors: 'By error' };
type Tab = keyof typeof TABS;

// Limits seldom change, and SQS charges for each read.
const SETUP_EVERY_REFRESHES = 5;

function listFor(tab: Tab, props: ListProps): VNode {
  if (tab === 'errors') return <ErrorGroups {...props} />;
  return tab === 'dead' ? <DeadLetters {...props} /> : <Messages key={tab} list={tab} {...props} />;
}

export function QueueView({ name, show, settings }: { name: string; show: string; settings: Settings }): VNode {
  const tab = Object.hasOwn(TABS, show) ? (show as Tab) : 'waiting';
  const [version, reload] = useVersion(settings);
  const answer = useCounts(name, settings.refreshMs, version);
  const { value: setup } = useAnswer<QueueSetup>(urlOf('setup', { queue: name }), settings.refreshMs * SETUP_EVERY_REFRESHES);
  const row = answer.value?.queues[0];
  const stale = Boolean(answer.failure || answer.late || settings.problem);
  const tracking = setup?.can.tracking ?? false;
  const problem = settings.problem ?? answer.failure?.message ?? row?.error;
  return (
    <>
      <div class="title">
        <Heading>{visible(name)}</Heading>
        {tracking && <FindMessage queue={name} />}
      </div>
      <Trouble answer={answer} settings={settings} />
      {row?.error && (
        <p class="banner" role="alert">
          {visible(row.error)}
        </p>
      )}
      {row && !row.error && <Limits row={row} setup={setup} settings={settings} stale={stale} reload={reload} />}
      <Summary name={name} figures={row ?? UNKNOWN} stale={stale} />
      <section class="card" aria-label="Messages">
        <nav class="tabs" aria-label="Kind of message">
          {Object.entries(TABS).map(([each, label]) => (
            <a key={each} href={linkTo({ queue: name, show: each })} aria-current={each === tab ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        {listFor(tab, { queue: name, counts: row ?? UNKNOWN, settings: { ...settings, problem }, tracking, version, reload })}
      </section>
    </>
  );
}

function FindMessage({ queue }: { queue: string }): VNode {
  const [id, setId] = useState('');
  const find = (event: Event): void => {
    event.preventDefault();
    location.hash = linkTo({ queue, id: id.trim() });
  };
  return (
    <form onSubmit={find}>
      <input
        type="text"
        aria-label="Message id"
        placeholder="Message id"
        required
        value={id}
        onInput={(event) => setId(event.currentTarget.value)}
      />
      <button>Find</button>
    </form>
  );
}
