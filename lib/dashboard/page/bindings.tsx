import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { BindingView, Settings } from '../views.js';
import { useChanges } from './changes.js';
import { Action, Heading, Placeholder, QueueLink } from './parts.js';
import { post, urlOf, useAnswer, useVersion } from './server.js';
import { visible } from './words.js';

export function BindingsView({ settings }: { settings: Settings }): VNode {
  const [version, reload] = useVersion(settings);
  const answer = useAnswer<BindingView[]>(urlOf('bindings'), settings.refreshMs, version);
  const changes = useChanges(settings, reload);
  const [draft, setDraft] = useState<BindingView>({ pattern: '', queue: '' });
  const bindings = answer.value ?? [];

  const add = (event: Event): void => {
    event.preventDefault();
    if (changes.busy) return;
    const [pattern, queue] = [draft.pattern.trim(), draft.queue.trim()];
    changes.run(async () => {
      await post('bind', { pattern, queue });
      setDraft({ pattern: '', queue: '' });
      return `Bound ${pattern} to ${queue}.`;
    });
  };
  const remove = ({ pattern, queue }: BindingView): void => {
    const detail = 'The queue keeps its messages, and stores no more broadcasts through this binding.';
    changes.ask({ title: `Unbind ${pattern} from ${queue}?`, detail, verb: 'Remove', kind: 'danger' }, async () => {
      await post('unbind', { pattern, queue });
      return `Unbound ${pattern} from ${queue}.`;
    });
  };
  const field = (name: keyof BindingView, label: string): VNode => (
    <input
      type="text"
      aria-label={label}
      placeholder={label}
      required
      value={draft[name]}
      onInput={({ currentTarget: { value } }) => setDraft((before) => ({ ...before, [name]: value }))}
    />
  );

  return (
    <>
      <Heading>Bindings</Heading>
      <section class="card" aria-label="Bindings">
        {!settings.readOnly && (
          <form class="toolbar" onSubmit={add}>
            {field('pattern', 'Channel pattern')}
            {field('queue', 'Queue')}
            <button class="primary">Add</button>
          </form>
        )}
        {changes.status}
        <Placeholder answer={answer} settings={settings} empty={bindings.length === 0}>
          No bindings.
        </Placeholder>
        <ul class="rows">
          {bindings.map((binding) => (
            <li key={JSON.stringify(binding)} class="item">
              <p class="grow">
                <code>{visible(binding.pattern)}</code> <span class="hint">is stored in</span> <QueueLink name={binding.queue} />
              </p>
              {!settings.readOnly && (
                <Action off={changes.busy} kind="danger" onClick={() => remove(binding)}>
                  Remove
                </Action>
              )}
            </li>
          ))}
        </ul>
      </section>
    </>
  );
}
