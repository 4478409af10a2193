import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Settings } from '../views.js';
import { historyOf, UNKNOWN, useCounts } from './history.js';
import { Messages, type Kind } from './messages.js';
import { Heading, linkTo, Trouble, visible } from './parts.js';
import { Summary } from './plot.js';

const TABS: [Kind, string][] = [
  ['waiting', 'Waiting'],
  ['dead', 'Dead letters'],
];

export function QueueView({ name, kind, settings }: { name: string; kind: Kind; settings: Settings }): VNode {
  const [version, setVersion] = useState(0);
  const answer = useCounts(name, settings.refreshMs, version);
  const counts = answer.value?.queues[0];
  return (
    <>
      <Heading>{visible(name)}</Heading>
      <Trouble answer={answer} settings={settings} />
      {counts?.error && (
        <p class="banner" role="alert">
          {visible(counts.error)}
        </p>
      )}
      <Summary counts={counts ?? UNKNOWN} samples={historyOf(name)} stale={Boolean(answer.failure || answer.late || settings.problem)} />
      <section class="card" aria-label="Messages">
        <nav class="tabs" aria-label="Kind of message">
          {TABS.map(([show, label]) => (
            <a key={show} href={linkTo({ queue: name, show })} aria-current={show === kind ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <Messages
          key={kind}
          queue={name}
          kind={kind}
          total={counts?.[kind] ?? null}
          editable={kind === 'dead' && !settings.readOnly}
          version={`${version} ${settings.state}`}
          reload={() => setVersion((before) => before + 1)}
        />
      </section>
    </>
  );
}
