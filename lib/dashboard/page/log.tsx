import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { LogLine, LogPage } from '../story-views.js';
import type { Settings } from '../views.js';
import { Placeholder } from './parts.js';
import { urlOf, useAnswer, type Answer } from './server.js';
import { clock, counted, dateAndTime, visible } from './words.js';

const LINES_KEPT = 1000;

/** Reads a log from its start, and then whatever is added. */
function useLog(queue: string, id: string, refreshMs: number): [lines: LogLine[], answer: Answer<LogPage>] {
  const [lines, setLines] = useState<LogLine[]>([]);
  const [after, setAfter] = useState(-1);
  const answer = useAnswer<LogPage>(urlOf('log', { queue, id, after: String(after) }), refreshMs);
  useEffect(() => {
    const page = answer.value;
    if (!page?.lines.length) return undefined;
    setLines((before) => [...before, ...page.lines.filter(({ index }) => index > (before.at(-1)?.index ?? -1))].slice(-LINES_KEPT));
    // Without the wait, a handler that logs all the time would be polled without a break.
    const timer = setTimeout(() => setAfter(page.lines.at(-1)!.index), page.more ? 0 : refreshMs / 2);
    return () => clearTimeout(timer);
  }, [answer.value]);
  return [lines, answer];
}

export function Log({ queue, id, settings }: { queue: string; id: string; settings: Settings }): VNode {
  const [lines, answer] = useLog(queue, id, settings.refreshMs);
  const skipped = lines[0]?.index ?? 0;
  return (
    <section class="card" aria-labelledby="log">
      <div class="item">
        <h2 id="log" class="grow">
          Log
        </h2>
        {skipped > 0 && (
          <span class="hint">{counted(skipped, 'earlier line')} not shown. The notices command prints all that are kept.</span>
        )}
      </div>
      {lines.length > 0 && (
        <div class="log" role="log" aria-label="Lines" tabIndex={0}>
          <ol>
            {lines.map(({ index, attempt, at, value: { text, cut } }, place) => (
              <li key={index}>
                {attempt !== lines[place - 1]?.attempt && <p class="hint">Attempt {attempt}</p>}
                <time dateTime={at} title={dateAndTime(at)}>
                  {clock(at)}
                </time>
                <code>
                  {visible(text)}
                  {cut > 0 && <span class="hint">… {counted(cut, 'more character')}</span>}
                </code>
              </li>
            ))}
          </ol>
        </div>
      )}
      <Placeholder answer={lines.length > 0 ? { ...answer, value: lines } : answer} settings={settings} empty={lines.length === 0}>
        Nothing has been logged.
      </Placeholder>
    </section>
  );
}
