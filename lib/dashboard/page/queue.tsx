import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { UNKNOWN, type QueueSetup, type Settings } from '../views.js';
import { DeadLetters, ErrorGroups } from './dead.js';
import { useCounts } from './history.js';
import { LargestKeys } from './keys.js';
import { Limits } from './limits.js';
import { Messages, type ListProps } from './messages.js';
import { Heading, Tabs, Trouble } from './parts.js';
import { linkTo } from './place.js';
import { Search } from './search.js';
import { urlOf, useAnswer, useVersion } from './server.js';
import { Summary } from './summary.js';
import { visible } from './words.js';

const LISTS = { waiting: 'Waiting', running: 'Running', delayed: 'Delayed', dead: 'Dead letters', errors: 'By error' };
const TABS = { ...LISTS, history: 'History' };
type Tab = keyof typeof TABS;

// Limits seldom change, and SQS charges for each read.
const SETUP_EVERY_REFRESHES = 5;

function listFor(tab: Tab, props: ListProps): VNode {
  if (tab === 'history') return <Search {...props} />;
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
  const { tracking = false, tenants = false } = setup?.can ?? {};
  const problem = settings.problem ?? answer.failure?.message ?? row?.error;
  return (
    <>
      <div class="title">
        <Heading>{visible(name)}</Heading>
        <div class="finders">
          {tenants && <Find label="Key" verb="Find key" placeOf={(key) => ({ queue: name, key })} />}
          {tracking && <Find label="Message id" verb="Find" placeOf={(id) => ({ queue: name, id: id.trim() })} />}
        </div>
      </div>
      <Trouble answer={answer} settings={settings} />
      {row?.error && (
        <p class="banner" role="alert">
          {visible(row.error)}
        </p>
      )}
      {row?.unused && (
        <p class="banner warning" role="status">
          The broker has no trace of a queue with this name. Check its spelling.
        </p>
      )}
      {row && !row.error && <Limits row={row} setup={setup} settings={settings} stale={stale} reload={reload} />}
      <Summary name={name} figures={row ?? UNKNOWN} stale={stale} />
      {tenants && <LargestKeys queue={name} settings={{ ...settings, problem }} version={version} reload={reload} />}
      <section class="card" aria-label="Messages">
        <Tabs labels={tracking ? TABS : LISTS} current={tab} place={{ queue: name }} />
        {listFor(tab, { queue: name, counts: row ?? UNKNOWN, settings: { ...settings, problem }, tracking, version, reload })}
      </section>
    </>
  );
}

function Find({ label, verb, placeOf }: { label: string; verb: string; placeOf: (text: string) => Record<string, string> }): VNode {
  const [text, setText] = useState('');
  const find = (event: Event): void => {
    event.preventDefault();
    location.hash = linkTo(placeOf(text));
  };
  return (
    <form onSubmit={find}>
      <input
        type="text"
        aria-label={label}
        placeholder={label}
        required
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <button>{verb}</button>
    </form>
  );
}
