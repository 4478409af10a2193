import { render, type VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import 'uplot/dist/uPlot.min.css';
import type { Settings } from '../views.js';
import { linkTo, visible } from './parts.js';
import { QueueView } from './queue.js';
import { QueuesView } from './queues.js';
import { urlOf, useAnswer } from './server.js';
import './styles.css';
import { TailView } from './tail.js';

// This asks nothing of the broker, so it can be frequent whatever `refreshMs` is.
const STATE_EVERY_MS = 1000;

function usePlace(): URLSearchParams {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener('hashchange', () => setHash(location.hash)), []);
  return new URLSearchParams(hash.slice(1));
}

function viewFor(place: URLSearchParams, settings: Settings): VNode {
  const queue = place.get('queue');
  if (queue) return <QueueView key={queue} name={queue} kind={place.get('show') === 'dead' ? 'dead' : 'waiting'} settings={settings} />;
  return place.has('tail') ? <TailView pattern={place.get('tail')!} /> : <QueuesView settings={settings} />;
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
          <a href="#" aria-current={place.has('tail') ? undefined : 'page'}>
            Queues
          </a>
          <a href={linkTo({ tail: '' })} aria-current={place.has('tail') ? 'page' : undefined}>
            Live tail
          </a>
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
        {settings && viewFor(place, settings)}
      </main>
    </>
  );
}

render(<App />, document.body.appendChild(document.createElement('div')));
