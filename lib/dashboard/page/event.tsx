import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Changes } from './changes.js';
import { post } from './server.js';
import { quoted } from './words.js';

// `randomUUID` is missing from a page served over plain HTTP.
const draftOf = (text: string): { text: string; dedupeId: string } => ({
  text,
  dedupeId: crypto.getRandomValues(new Uint32Array(4)).join('-'),
});

/** Sends the event that a flow waits for. A draft has one `dedupeId`, so sending it again after a lost answer is safe. */
export function EventForm({ queue, id, name, changes }: { queue: string; id: string; name: string; changes: Changes }): VNode {
  const [{ text, dedupeId }, setDraft] = useState(() => draftOf(''));
  const send = async (): Promise<string> => {
    const { changed } = await post<{ changed: boolean }>('send-event', { queue, id, name, dedupeId }, text.trim() || 'null');
    return changed ? `Sent event ${quoted(name)}.` : 'Nothing was sent: the message had already ended.';
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    if (!changes.busy) changes.run(send);
  };
  return (
    <form class="event" onSubmit={submit}>
      <label>
        Payload, as JSON
        <textarea rows={2} placeholder="null" value={text} onInput={(event) => setDraft(draftOf(event.currentTarget.value))} />
      </label>
      <button class="primary" aria-disabled={changes.busy}>
        Send event
      </button>
    </form>
  );
}
