import type { VNode } from 'preact';
import { FIGURES, UNKNOWN, type KeyReport, type QueueSetup, type Settings } from '../views.js';
import { useChanges } from './changes.js';
import { KeyControls } from './key-controls.js';
import { Messages } from './messages.js';
import { Count, Heading, QueueLink, Tabs, Trouble } from './parts.js';
import { urlOf, useAnswer, useVersion } from './server.js';
import { capitalized, format, overrides, quoted, visible } from './words.js';

const TABS = { waiting: 'Waiting', running: 'Running', delayed: 'Delayed' };

interface KeyProps {
  queue: string;
  name: string;
  show: string;
  settings: Settings;
}

/** One key of a queue: its counts, its controls and its messages. */
export function KeyView({ queue, name, show, settings }: KeyProps): VNode {
  const tab = Object.hasOwn(TABS, show) ? (show as keyof typeof TABS) : 'waiting';
  const place = { queue, key: name };
  const [version, reload] = useVersion(settings);
  const answer = useAnswer<KeyReport>(urlOf('key', place), settings.refreshMs, version);
  const { value: setup } = useAnswer<QueueSetup>(urlOf('setup', { queue }));
  const changes = useChanges(settings, reload);
  const { value: report } = answer;
  const stale = Boolean(answer.failure || answer.late || settings.problem);
  return (
    <>
      <div class="title">
        <Heading>{visible(`Key ${quoted(name)}`)}</Heading>
        <p class="hint">
          In <QueueLink name={queue} />
        </p>
      </div>
      <Trouble answer={answer} settings={settings} />
      {report && (
        <section class={stale ? 'card stale' : 'card'} aria-label="Key">
          <dl class="tiles">
            {FIGURES.map((figure) => (
              <div class={figure} key={figure}>
                <dt>{capitalized(figure)}</dt>
                <dd>
                  <Count value={report[figure]} text={format} />
                </dd>
              </div>
            ))}
          </dl>
          <div class="item">
            <p class="grow">
              <span class="hint">Own limits:</span> {overrides(report) || 'none'}
            </p>
            {!settings.readOnly && <KeyControls queue={queue} row={report} changes={changes} />}
          </div>
          {changes.status}
          {!stale && report.paused && <p class="outcome warning">This key is paused. Sends go on.</p>}
        </section>
      )}
      <section class="card" aria-label="Messages">
        <Tabs labels={TABS} current={tab} place={place} />
        <Messages
          key={tab}
          list={tab}
          queue={queue}
          onlyKey={name}
          counts={report ?? UNKNOWN}
          settings={{ ...settings, problem: settings.problem ?? answer.failure?.message }}
          tracking={setup?.can.tracking ?? false}
          version={version}
          reload={reload}
        />
      </section>
    </>
  );
}
