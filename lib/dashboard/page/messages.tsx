import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { MessageReport } from '../story-views.js';
import { LISTS, PAGE_SIZE, type Counts, type List, type ListedMessage, type MessagePage, type Settings } from '../views.js';
import { Action, errorFacts, Facts, headerFacts, Pager, Payload, Placeholder, Preview, Time } from './parts.js';
import { amend, linkTo, offsetIn, usePlace } from './place.js';
import { urlOf, useAnswer, type Answer } from './server.js';
import { clock, counted, format, visible } from './words.js';

export interface ListProps {
  queue: string;
  /** Lists the messages of this key alone. */
  onlyKey?: string;
  counts: Counts;
  settings: Settings;
  /** Whether a message can be looked up by its id. */
  tracking: boolean;
  /** The list is read again when this changes, and never on a timer: rows must not move under someone about to delete one. */
  version: string;
  reload: () => void;
}

export function useList({ queue, onlyKey, version }: ListProps, list: List): Answer<MessagePage> {
  const offset = offsetIn(usePlace());
  const query = { queue, ...(onlyKey !== undefined && { key: onlyKey }), offset: String(offset) };
  const answer = useAnswer<MessagePage>(urlOf(list, query), undefined, version);
  useEffect(() => {
    if (answer.value?.messages.length !== 0 || offset === 0) return;
    const { total } = answer.value;
    amend({ offset: !total || total > offset ? 0 : Math.floor((total - 1) / PAGE_SIZE) * PAGE_SIZE });
  }, [answer.value]);
  return answer;
}

/** Explains a list that ends short of the broker's count. `countNow` may be newer than the list. */
function noteOn(
  list: List,
  { messages, more, total }: MessagePage,
  offset: number,
  countNow: number | null,
  ofOneKey: boolean,
): string | undefined {
  const listed = offset + messages.length;
  if (!more && total !== null && total > listed) {
    const why =
      list === 'waiting' && !ofOneKey
        ? 'A message is left out while it waits behind another with its key, or while its key is paused or at its rate limit.'
        : 'Refresh to try again.';
    return `${format(total - listed)} that the broker counted cannot be listed. ${why}`;
  }
  if (listed > 0) return undefined;
  if (countNow) return `The count is now ${format(countNow)}. Refresh to list them.`;
  return list === 'dead' ? 'No dead letters.' : `No messages are ${list}.`;
}

export function Messages(props: ListProps & { list: List }): VNode {
  return <MessageList {...props} answer={useList(props, props.list)} />;
}

interface MessageListProps extends ListProps {
  list: List;
  answer: Answer<MessagePage>;
  /** The toolbar's controls. */
  children?: ComponentChildren;
  status?: VNode;
  checkbox?: (message: ListedMessage) => VNode;
}

export function MessageList({
  queue,
  onlyKey,
  list,
  counts,
  settings,
  tracking,
  reload,
  answer,
  children,
  status,
  checkbox,
}: MessageListProps): VNode {
  const offset = offsetIn(usePlace());
  const { value: page } = answer;
  const note = page && noteOn(list, page, offset, counts[LISTS[list]], onlyKey !== undefined);
  return (
    <>
      <div class="toolbar">
        {children ?? <span class="grow" />}
        {page && <span class="hint">As of {clock(page.at)}</span>}
        <Action onClick={reload}>Refresh</Action>
      </div>
      {status}
      <ul class="rows">
        {page?.messages.map((message, index) => (
          <li key={`${index} ${message.ref}`}>
            {checkbox?.(message)}
            <Row message={message} queue={queue} tracking={tracking} />
          </li>
        ))}
      </ul>
      <Placeholder answer={answer} settings={settings} empty={note !== undefined}>
        {note}
      </Placeholder>
      {(offset > 0 || page?.more) && (
        <Pager offset={offset} shown={page?.messages.length ?? 0} size={PAGE_SIZE} total={page?.total ?? null} more={page?.more ?? false} />
      )}
    </>
  );
}

/** A link only if the message's page has something to tell. */
function Id({ queue, id }: { queue: string; id: string }): VNode {
  const { value } = useAnswer<MessageReport>(urlOf('message', { queue, id }));
  if (value?.status ?? value?.steps.length) return <a href={linkTo({ queue, id })}>{visible(id)}</a>;
  return (
    <>
      {visible(id)} {value && <span class="badge">not tracked</span>}
    </>
  );
}

function Row({ message, queue, tracking }: { message: ListedMessage; queue: string; tracking: boolean }): VNode {
  const { error, payload, dueAt, priority } = message;
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="when">
          {dueAt && 'Due '}
          <Time iso={error ? message.diedAt : (dueAt ?? message.createdAt)} />
        </span>
        {error && <span class="clip failure">{visible(error.message)}</span>}
        <Preview payload={payload} />
        {priority !== 0 && <span class="badge priority">priority {priority}</span>}
        <span class="badge">{error ? counted(message.attempt, 'attempt') : `attempt ${message.attempt}`}</span>
      </summary>
      {open && (
        <div class="detail">
          <Facts
            facts={[
              ['Id', tracking ? <Id queue={queue} id={message.id} /> : message.id],
              ['Created', <Time iso={message.createdAt} />],
              ['Expires', message.expiresAt ? <Time iso={message.expiresAt} /> : undefined],
              ['Key', message.key],
              ['Priority', priority === 0 ? undefined : String(priority)],
              ['Channel', message.channel],
              ['Content type', message.contentType],
              ...headerFacts(message.headers),
              ['Payload', <Payload payload={payload} />],
              ...errorFacts(error),
            ]}
          />
        </div>
      )}
    </details>
  );
}
