import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { NoticeView, TailEvent } from '../views.js';
import { Action, Facts, format, headerFacts, Heading, linkTo, Payload, Preview, visible } from './parts.js';
import { urlOf } from './server.js';

const ROWS_KEPT = 200;

export function TailView({ pattern }: { pattern: string }): VNode {
  const [draft, setDraft] = useState(pattern || '#');
  const [run, setRun] = useState(0);
  useEffect(() => setDraft(pattern || '#'), [pattern]);
  const listen = (event: Event): void => {
    event.preventDefault();
    if (draft === pattern) setRun(run + 1);
    else location.hash = linkTo({ tail: draft });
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
        {pattern && <Stream key={`${run} ${pattern}`} pattern={pattern} />}
      </section>
    </>
  );
}

function Stream({ pattern }: { pattern: string }): VNode {
  const [state, setState] = useState('Connecting…');
  const [gap, setGap] = useState('');
  const [paused, setPaused] = useState(false);
  const [{ rows, heard, skipped }, setFeed] = useState({ rows: [] as (NoticeView & { serial: number })[], heard: 0, skipped: 0 });
  const isPaused = useRef(paused);
  isPaused.current = paused;

  useEffect(() => {
    const source = new EventSource(urlOf('tail', { pattern }));
    source.addEventListener('error', () => {
      setState(source.readyState === source.CLOSED ? 'Disconnected. Press Listen to try again.' : 'Reconnecting…');
      setGap('The link to the server was lost, so some broadcasts may have been missed.');
    });
    source.addEventListener('message', ({ data }: MessageEvent<string>) => {
      const event = JSON.parse(data) as TailEvent;
      if (event.kind === 'live') setState('Listening');
      else if (event.kind === 'gap') setGap(event.reason);
      else if (event.kind === 'ended') {
        source.close();
        setState(event.reason);
      } else {
        const taken = isPaused.current ? [] : event.notices;
        const count = event.notices.length + event.skipped;
        setFeed((feed) => ({
          rows: [...taken.map((notice, index) => ({ ...notice, serial: feed.heard + index })).toReversed(), ...feed.rows].slice(
            0,
            ROWS_KEPT,
          ),
          heard: feed.heard + count,
          skipped: feed.skipped + count - taken.length,
        }));
      }
    });
    return () => source.close();
  }, [pattern]);

  return (
    <>
      <div class="toolbar ruled">
        <strong role="status">{visible(state)}</strong>
        <span class="grow hint">
          {format(heard)} heard{skipped > 0 && `, ${format(skipped)} not shown`}. {gap}
        </span>
        <Action onClick={() => setPaused(!paused)}>{paused ? 'Resume' : 'Pause'}</Action>
      </div>
      <ul class="rows">
        {rows.map((notice) => (
          <li key={notice.serial}>
            <details>
              <summary>
                <time dateTime={notice.at}>{new Date(notice.at).toLocaleTimeString()}</time>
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
