import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Settings } from '../views.js';
import { useFeed } from './feed.js';
import { Action, Facts, headerFacts, Heading, Payload, Preview } from './parts.js';
import { linkTo } from './place.js';
import { clock, format, visible } from './words.js';

export function TailView({ pattern, settings }: { pattern: string; settings: Settings }): VNode {
  const [draft, setDraft] = useState(pattern || '#');
  const [run, setRun] = useState(0);
  useEffect(() => setDraft(pattern || '#'), [pattern]);
  const listen = (event: Event): void => {
    event.preventDefault();
    if (draft.trim() === pattern) setRun(run + 1);
    else location.hash = linkTo({ tail: draft.trim() });
  };
  return (
    <>
      <Heading>Live tail</Heading>
      <section class="card" aria-label="Broadcasts">
        <form class="toolbar" onSubmit={listen}>
          <input type="text" aria-label="Channel pattern" required value={draft} onInput={(event) => setDraft(event.currentTarget.value)} />
          <button class="primary">Listen</button>
          <span class="hint">
            Dots separate words. <code>*</code> is one word and <code>#</code> is any number, as in <code>order.*</code>
          </span>
        </form>
        {pattern && <Stream key={`${run} ${pattern}`} pattern={pattern} settings={settings} />}
      </section>
    </>
  );
}

function Stream({ pattern, settings }: { pattern: string; settings: Settings }): VNode {
  const [paused, setPaused] = useState(false);
  const { rows, heard, shown, live, failure, gap } = useFeed(pattern, paused);
  const state = settings.problem ? 'Waiting to connect…' : live ? 'Listening' : (failure?.message ?? 'Connecting…');
  return (
    <>
      <div class="toolbar ruled">
        <strong role="status">{visible(state)}</strong>
        <span class="grow hint">
          {format(heard)} heard{heard > shown && `, ${format(heard - shown)} not shown`}.{' '}
          {gap && 'The connection was lost for a while, so some broadcasts may have been missed.'}
        </span>
        <Action onClick={() => setPaused(!paused)}>{paused ? 'Resume' : 'Pause'}</Action>
      </div>
      <ul class="rows">
        {rows.map((notice) => (
          <li key={notice.serial}>
            <details>
              <summary>
                <time class="when" dateTime={notice.at}>
                  {clock(notice.at)}
                </time>
                <strong class="clip channel">{visible(notice.channel)}</strong>
                <Preview payload={notice.payload} />
              </summary>
              <div class="detail">
                <Facts
                  facts={[['Channel', notice.channel], ...headerFacts(notice.headers), ['Payload', <Payload payload={notice.payload} />]]}
                />
              </div>
            </details>
          </li>
        ))}
      </ul>
    </>
  );
}
