import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { causesOf, errorLine, PAGE_SIZE, type MessagePage, type MessageView } from '../views.js';
import { Action, counted, Facts, headerFacts, Pager, Payload, Preview, Time, visible } from './parts.js';
import { post, urlOf, useAnswer, type Failure } from './server.js';

export type Kind = 'waiting' | 'dead';
type Change = { verb: 'Redrive' | 'Delete'; ids: string[] | 'all' };

interface MessagesProps {
  queue: string;
  kind: Kind;
  total: number | null;
  editable: boolean;
  /** The list is read again when this changes, and never on a timer: rows must not move under someone about to delete one. */
  version: string;
  reload: () => void;
}

export function Messages({ queue, kind, total, editable, version, reload }: MessagesProps): VNode {
  const [offset, setOffset] = useState(0);
  const { value: page, failure } = useAnswer<MessagePage>(urlOf(kind, { queue, offset: String(offset) }), undefined, version);
  const [ticked, setTicked] = useState<string[]>([]);
  const [asking, setAsking] = useState<Change | undefined>(undefined);
  const [outcome, setOutcome] = useState<{ text: string; busy?: true; failed?: true } | undefined>(undefined);

  const messages = page?.messages ?? [];
  const onPage = [...new Set(messages.map(({ id }) => id))];
  const ids = onPage.filter((id) => ticked.includes(id));
  useEffect(() => {
    if (page?.messages.length !== 0 || offset === 0) return;
    setOffset(total === null || total === 0 || total > offset ? 0 : Math.floor((total - 1) / PAGE_SIZE) * PAGE_SIZE);
  }, [page]);

  const apply = async ({ verb, ids: which }: Change): Promise<void> => {
    setOutcome({ text: 'Working…', busy: true });
    try {
      const selection = which === 'all' ? [['all', 'true']] : which.map((id) => ['id', id]);
      const { count } = await post<{ count: number }>(verb.toLowerCase(), [['queue', queue], ...selection]);
      setOutcome({ text: `${verb === 'Delete' ? 'Deleted' : 'Redrove'} ${counted(count, 'dead letter')}.` });
      setTicked([]);
    } catch (error) {
      setOutcome({ text: (error as Failure).message, failed: true });
    }
    reload();
  };
  const busy = outcome?.busy ?? false;
  const [noneTicked, none] = [busy || ids.length === 0, busy || messages.length === 0];

  return (
    <>
      <div class="toolbar">
        {editable && (
          <>
            <input
              type="checkbox"
              aria-label="Select all on this page"
              checked={ids.length > 0 && ids.length === onPage.length}
              onChange={(event) => setTicked(event.currentTarget.checked ? onPage : [])}
            />
            <Action off={noneTicked} onClick={() => void apply({ verb: 'Redrive', ids })}>
              Redrive selected
            </Action>
            <Action off={noneTicked} kind="danger" onClick={() => setAsking({ verb: 'Delete', ids })}>
              Delete selected
            </Action>
          </>
        )}
        <span class={outcome?.failed ? 'grow failure' : 'grow hint'} role="status">
          {visible(outcome?.text ?? '')}
        </span>
        {editable && (
          <>
            <Action off={none} onClick={() => setAsking({ verb: 'Redrive', ids: 'all' })}>
              Redrive all
            </Action>
            <Action off={none} kind="danger" onClick={() => setAsking({ verb: 'Delete', ids: 'all' })}>
              Delete all
            </Action>
          </>
        )}
        <Action onClick={reload}>Refresh</Action>
      </div>
      {failure && <p class="empty">{visible(failure.message)}</p>}
      {!failure && messages.length === 0 && (
        <p class="empty">{!page ? 'Loading…' : kind === 'dead' ? 'No dead letters.' : 'No messages are waiting.'}</p>
      )}
      <ul class="rows">
        {messages.map((message, index) => (
          <li key={`${index} ${message.id}`}>
            {editable && (
              <input
                type="checkbox"
                aria-label={`Select ${message.id}`}
                checked={ids.includes(message.id)}
                onChange={({ currentTarget }) =>
                  setTicked(currentTarget.checked ? [...ids, message.id] : ids.filter((id) => id !== message.id))
                }
              />
            )}
            <Row message={message} />
          </li>
        ))}
      </ul>
      {(offset > 0 || page?.more !== false) && !(failure && offset === 0) && (
        <Pager offset={offset} shown={messages.length} size={PAGE_SIZE} total={total} more={page?.more ?? false} go={setOffset} />
      )}
      {asking && <Question change={asking} queue={queue} answer={(yes) => [setAsking(undefined), yes && apply(asking)]} />}
    </>
  );
}

function Row({ message }: { message: MessageView }): VNode {
  const { error, payload } = message;
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Time iso={error ? message.diedAt : message.createdAt} />
        {error && <span class="clip failure">{visible(error.message)}</span>}
        <Preview payload={payload} />
        <span class="badge">{error ? counted(message.attempt, 'attempt') : `attempt ${message.attempt}`}</span>
      </summary>
      {open && (
        <div class="detail">
          <Facts
            facts={[
              ['Id', message.id],
              ['Created', <Time iso={message.createdAt} />],
              ['Expires', message.expiresAt && <Time iso={message.expiresAt} />],
              ['Key', message.key],
              ['Channel', message.channel],
              ['Content type', message.contentType],
              ...headerFacts(message.headers),
              ['Payload', <Payload payload={payload} />],
              ['Error', error && errorLine(error)],
              ...causesOf(error).map((cause): [string, string] => ['Caused by', errorLine(cause)]),
              ['Stack', error?.stack && <pre tabIndex={0}>{visible(error.stack)}</pre>],
            ]}
          />
        </div>
      )}
    </details>
  );
}

function Question({ change: { verb, ids }, queue, answer }: { change: Change; queue: string; answer: (yes: boolean) => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => answer(dialog.current!.returnValue === 'yes')}>
      <h2 id="question">
        {verb} {ids === 'all' ? 'every dead letter' : counted(ids.length, 'dead letter')} of {visible(queue)}?
      </h2>
      <p>{verb === 'Delete' ? 'This cannot be undone.' : 'They go back to the queue with fresh attempts.'}</p>
      <div class="toolbar">
        <Action onClick={() => dialog.current!.close()}>Cancel</Action>
        <Action kind={verb === 'Delete' ? 'danger' : 'primary'} onClick={() => dialog.current!.close('yes')}>
          {verb}
        </Action>
      </div>
    </dialog>
  );
}
