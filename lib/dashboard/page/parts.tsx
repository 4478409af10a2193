import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { causesOf, errorLine, type ErrorView, type PayloadView, type Settings } from '../views.js';
import { amend, linkTo } from './place.js';
import type { Answer } from './server.js';
import { counted, dateAndTime, format, visible } from './words.js';

export function Count({ value, text }: { value: number | null; text: (value: number) => string }): VNode {
  return value === null ? <span class="unknown">unknown</span> : <span class={value ? 'count' : 'count zero'}>{text(value)}</span>;
}

export function Time({ iso }: { iso: string | null | undefined }): VNode {
  return iso ? <time dateTime={iso}>{dateAndTime(iso)}</time> : <span class="unknown">time unknown</span>;
}

export function QueueLink({ name }: { name: string }): VNode {
  return <a href={linkTo({ queue: name })}>{visible(name)}</a>;
}

export function MessageLink({ queue, id }: { queue: string; id: string }): VNode {
  return (
    <>
      <a href={linkTo({ queue, id })}>{visible(id)}</a> <span class="hint">in {visible(queue)}</span>
    </>
  );
}

/** The state of a message or a step. */
export function StateBadge({ state }: { state: string }): VNode {
  return <span class={`badge is-${state.replace(' ', '-')}`}>{state}</span>;
}

/** Takes the focus when its view opens, so that the keyboard and screen readers start from it. */
export function Heading({ children }: { children: string }): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${children} · notices`;
    heading.current?.focus();
  }, [children]);
  return (
    <h1 ref={heading} tabIndex={-1}>
      {children}
    </h1>
  );
}

export function Trouble({ answer: { failure, late }, settings }: { answer: Answer<unknown>; settings: Settings }): VNode | null {
  // The banner at the top already tells of these.
  if (settings.problem || failure?.status === 0) return null;
  if (late)
    return (
      <p class="banner warning" role="status">
        The broker is slow to answer. These figures may be out of date.
      </p>
    );
  return failure ? (
    <p class="banner" role="alert">
      {visible(failure.message)}
    </p>
  ) : null;
}

interface PlaceholderProps {
  answer: Answer<unknown>;
  settings: Settings;
  empty: boolean;
  children: ComponentChildren;
}

/** Says why a card has nothing to show, or nothing new. Its children are for an answer that is `empty`. */
export function Placeholder({ answer: { value, failure, late }, settings, empty, children }: PlaceholderProps): VNode | null {
  const outOfDate = value && !empty ? 'What is shown here may be out of date.' : 'This cannot be read just now.';
  // A banner already gives the cause.
  if (settings.problem) return <p class="empty">{outOfDate}</p>;
  if (failure) return <p class="empty">{`${visible(failure.message)} ${value ? outOfDate : ''}`}</p>;
  if (!value || late) return <p class="empty">{value ? outOfDate : 'Loading…'}</p>;
  return empty ? <p class="empty">{children}</p> : null;
}

interface ActionProps {
  off?: boolean;
  /** Ignores the second click of a double click, by when the button under the pointer may do something else. */
  single?: boolean;
  kind?: 'danger' | 'primary' | undefined;
  onClick: () => void;
  children: ComponentChildren;
}

/** A button that is `disabled` would drop the keyboard's focus. */
export function Action({ off = false, single = false, kind, onClick, children }: ActionProps): VNode {
  return (
    <button type="button" class={kind} aria-disabled={off} onClick={({ detail }) => off || (single && detail > 1) || onClick()}>
      {children}
    </button>
  );
}

/** Links to the kinds of message at `place`. */
export function Tabs({
  labels,
  current,
  place,
}: {
  labels: Record<string, string>;
  current: string;
  place: Record<string, string>;
}): VNode {
  return (
    <nav class="tabs" aria-label="Kind of message">
      {Object.entries(labels).map(([show, label]) => (
        <a key={show} href={linkTo({ ...place, show })} aria-current={show === current ? 'page' : undefined}>
          {label}
        </a>
      ))}
    </nav>
  );
}

interface PagerProps {
  offset: number;
  shown: number;
  size: number;
  total: number | null;
  more: boolean;
  label?: string;
  onPage?: (offset: number) => void;
}

/** A new page of a list is read from its first row. */
export function showTopOf(list: Element | null): void {
  if (list && list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

export function Pager({
  offset,
  shown,
  size,
  total,
  more,
  label = 'Pages',
  onPage = (next) => amend({ offset: next }),
}: PagerProps): VNode {
  const pager = useRef<HTMLElement>(null);
  const go = (next: number): void => {
    showTopOf(pager.current!.parentElement);
    onPage(next);
  };
  const last = total ? Math.floor((total - 1) / size) * size : 0;
  const range = shown > 0 && `${format(offset + 1)}–${format(offset + shown)}`;
  return (
    <nav ref={pager} class="pager" aria-label={label}>
      <span>
        {range}
        {range && total !== null && total >= offset + shown && ` of ${format(total)}`}
      </span>
      <Action off={offset === 0} onClick={() => go(0)}>
        First
      </Action>
      <Action off={offset === 0} onClick={() => go(Math.max(0, offset - size))}>
        Previous
      </Action>
      <Action off={!more} onClick={() => go(offset + size)}>
        Next
      </Action>
      <Action off={last <= offset} onClick={() => go(last)}>
        Last
      </Action>
    </nav>
  );
}

/** Works on the text, since parsing would round long numbers and fail on a payload that was cut. */
function indented(json: string): string {
  let depth = 0;
  const newline = (): string => `\n${'  '.repeat(depth)}`;
  return json.replace(/"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:\s]/g, (token) => {
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
    if (token === '{' || token === '[' || token === ',') return token + newline();
    if (token === '}' || token === ']') return newline() + token;
    return token === ':' ? ': ' : token.length === 1 ? token.trim() : token;
  });
}

export function Payload({ payload: { form, text, cut, problem } }: { payload: PayloadView }): VNode {
  return (
    <>
      {problem && <p class="failure">{visible(problem)}</p>}
      {text && <pre tabIndex={0}>{visible(form === 'json' ? indented(text) : text)}</pre>}
      {cut > 0 && <p class="hint">{counted(cut, 'more character')} not shown. The notices command prints whole payloads.</p>}
    </>
  );
}

export function Preview({ payload }: { payload: PayloadView }): VNode {
  return (
    <code class="clip">
      {payload.form === 'undecodable' && <em>undecodable </em>}
      {visible(payload.text.slice(0, 300))}
    </code>
  );
}

type Fact = [name: string, value: ComponentChildren];

export function Facts({ facts }: { facts: Fact[] }): VNode {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => (
          <>
            <dt>{visible(name)}</dt>
            <dd>{typeof value === 'string' ? visible(value) : value}</dd>
          </>
        ))}
    </dl>
  );
}

export const errorFacts = (error: ErrorView | undefined): Fact[] => [
  ['Error', error && errorLine(error)],
  ...causesOf(error).map((cause): Fact => ['Caused by', errorLine(cause)]),
  ['Stack', error?.stack && <pre tabIndex={0}>{visible(error.stack)}</pre>],
];

export const headerFacts = (headers: object): Fact[] => Object.entries(headers).map(([name, value]) => [`Header ${name}`, String(value)]);
