import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { LARGEST_KEYS, type KeyList, type Settings } from '../views.js';
import { useChanges } from './changes.js';
import { KeyControls } from './key-controls.js';
import { Action, Count, Placeholder } from './parts.js';
import { linkTo } from './place.js';
import { urlOf, useAnswer } from './server.js';
import { clock, format, overrides, visible } from './words.js';

interface KeysProps {
  queue: string;
  settings: Settings;
  /** The keys are read again when this changes, and never on a timer: PostgreSQL reads the whole queue to find them. */
  version: string;
  reload: () => void;
}

export function LargestKeys({ queue, settings, version, reload }: KeysProps): VNode | null {
  const answer = useAnswer<KeyList>(urlOf('keys', { queue }), undefined, version);
  const changes = useChanges(settings, reload);
  const keys = answer.value?.keys ?? [];
  // Once shown it stays, or flushing the last key would hide the outcome.
  const shown = useRef(false);
  shown.current ||= keys.length > 0;
  if (!shown.current && (!answer.failure || settings.problem)) return null;
  return (
    <section class="card" aria-label="Keys">
      <div class="toolbar">
        <h2 class="grow">Largest keys</h2>
        {answer.value && <span class="hint">As of {clock(answer.value.at)}</span>}
        <Action onClick={changes.refresh}>Refresh keys</Action>
      </div>
      {keys.length > 0 && (
        <table class="keys">
          <thead>
            <tr>
              <th>Key</th>
              <th>Waiting</th>
              <th>Processing</th>
              <th>Own limits</th>
              {!settings.readOnly && <td />}
            </tr>
          </thead>
          <tbody>
            {keys.map((row) => (
              <tr key={row.key}>
                <th scope="row">
                  <a href={linkTo({ queue, key: row.key })}>{visible(row.key)}</a>
                  {row.paused && <span class="badge warning">paused</span>}
                </th>
                <td data-label="Waiting">
                  <Count value={row.waiting} text={format} />
                </td>
                <td data-label="Processing">
                  <Count value={row.processing} text={format} />
                </td>
                <td data-label="Own limits">{overrides(row) || <span class="hint">none</span>}</td>
                {!settings.readOnly && (
                  <td class="actions">
                    <KeyControls queue={queue} row={row} changes={changes} />
                  </td>
                )}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      <Placeholder answer={answer} settings={settings} empty={keys.length === 0}>
        No key has messages.
      </Placeholder>
      {changes.status}
      {answer.value?.more && <p class="outcome hint">These are the {LARGEST_KEYS} largest. Find any other key at the top of the page.</p>}
    </section>
  );
}
