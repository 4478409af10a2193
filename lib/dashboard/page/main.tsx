import { render, type VNode } from 'preact';
import 'uplot/dist/uPlot.min.css';
import type { Settings } from '../views.js';
import { BindingsView } from './bindings.js';
import { KeyView } from './key.js';
import { MessageView } from './message.js';
import { linkTo, usePlace } from './place.js';
import { QueueView } from './queue.js';
import { QueuesView } from './queues.js';
import { SchedulesView } from './schedules.js';
import { urlOf, useAnswer } from './server.js';
import './styles.css';
import { TailView } from './tail.js';
import { visible } from './words.js';

// This asks nothing of the broker, so it can be frequent whatever `refreshMs` is.
const STATE_EVERY_MS = 1000;

const SECTIONS = { queues: 'Queues', schedules: 'Schedules', bindings: 'Bindings', tail: 'Live tail' };

const sectionOf = (place: URLSearchParams): string => Object.keys(SECTIONS).find((name) => place.has(name)) ?? 'queues';

/** A view that finds `settings.problem` set knows that a banner tells of it, and does not repeat it. */
function viewFor(place: URLSearchParams, settings: Settings): VNode {
  const [section, queue, id, key] = [sectionOf(place), place.get('queue'), place.get('id'), place.get('key')];
  const show = place.get('show') ?? '';
  if (section === 'schedules') return <SchedulesView settings={settings} />;
  if (section === 'bindings') return <BindingsView settings={settings} />;
  if (section === 'tail') return <TailView pattern={place.get('tail')!} settings={settings} />;
  if (!queue) return <QueuesView settings={settings} />;
  if (id) return <MessageView key={linkTo({ queue, id })} queue={queue} id={id} settings={settings} />;
  if (key) return <KeyView key={linkTo({ queue, key })} queue={queue} name={key} show={show} settings={settings} />;
  return <QueueView key={queue} name={queue} show={show} settings={settings} />;
}

function App(): VNode {
  const place = usePlace();
  const { value: settings, failure, late } = useAnswer<Settings>(urlOf('settings'), STATE_EVERY_MS);
  const lost = failure?.message ?? (late ? "The dashboard's server does not answer." : undefined);
  const state = lost ? 'unknown' : (settings?.state ?? 'connecting');
  return (
    <>
      <header>
        <span class="brand">
          <svg viewBox="0 0 24 24" width="24" height="24" aria-hidden="true">
            <rect width="24" height="24" rx="6" />
            <path d="M7 8h10M7 12h7M7 16h4" />
          </svg>
          notices
        </span>
        <nav class="tabs" aria-label="Views">
          {Object.entries(SECTIONS).map(([name, label]) => (
            <a
              key={name}
              href={name === 'queues' ? '#' : linkTo({ [name]: '' })}
              aria-current={name === sectionOf(place) ? 'page' : undefined}
            >
              {label}
            </a>
          ))}
        </nav>
        <span class="grow" />
        {settings?.title && <span class="badge">{settings.title}</span>}
        {settings?.readOnly && <span class="badge">Read-only</span>}
        <span class={`state ${state}`}>
          {settings?.broker} {state}
        </span>
      </header>
      <main>
        {lost && (
          <p class="banner" role="alert">
            {lost}
          </p>
        )}
        {!lost && settings?.problem && (
          <p class="banner" role="alert">
            <strong>The broker is down.</strong> {visible(settings.problem)}
          </p>
        )}
        {state === 'blocked' && (
          <p class="banner warning" role="alert">
            The broker is refusing sends, usually for lack of memory or disk.
          </p>
        )}
        {settings && viewFor(place, { ...settings, problem: lost ?? settings.problem })}
      </main>
    </>
  );
}

render(<App />, document.body.appendChild(document.createElement('div')));
