import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { PayloadView, Settings } from '../views.js';
import type { Answer } from './server.js';

const numbers = new Intl.NumberFormat();
export const format = (count: number): string => numbers.format(count);
export const counted = (count: number, noun: string): string => `${format(count)} ${noun}${count === 1 ? '' : 's'}`;
export const capitalized = (word: string): string => word[0]!.toUpperCase() + word.slice(1);
export const linkTo = (place: Record<string, string>): string => `#${new URLSearchParams(place).toString()}`;

/** Direction marks and control characters could make one name or payload look like another. */
export const visible = (text: string): string =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);

export function Count({ value }: { value: number | null }): VNode {
  return value === null ? <span class="unknown">unknown</span> : <span class={value ? 'count' : 'count zero'}>{format(value)}</span>;
}

export function Time({ iso }: { iso: string | null | undefined }): VNode {
  if (!iso) return <span class="unknown">unknown</span>;
  return <time dateTime={iso}>{new Date(iso).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' })}</time>;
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

interface ActionProps {
  off?: boolean;
  kind?: 'danger' | 'primary';
  onClick: () => void;
  children: ComponentChildren;
}

/** A button that is `disabled` would drop the keyboard's focus. */
export function Action({ off = false, kind, onClick, children }: ActionProps): VNode {
  return (
    <button type="button" class={kind} aria-disabled={off} onClick={() => off || onClick()}>
      {children}
    </button>
  );
}

interface PagerProps {
  offset: number;
  shown: number;
  size: number;
  total: number | null;
  more: boolean;
  go: (offset: number) => void;
}

export function Pager({ offset, shown, size, total, more, go }: PagerProps): VNode {
  const last = total ? Math.floor((total - 1) / size) * size : 0;
  const range = shown > 0 && `${format(offset + 1)}–${format(offset + shown)}`;
  return (
    <nav class="pager" aria-label="Pages">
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

export function Facts({ facts }: { facts: [name: string, value: ComponentChildren][] }): VNode {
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

export const headerFacts = (headers: object): [string, string][] =>
  Object.entries(headers).map(([name, value]) => [`Header ${name}`, String(value)]);
