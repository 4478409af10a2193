import type { ComponentChildren, VNode } from 'preact';
import { STATES, type FoundView, type SearchPage } from '../story-views.js';
import type { ListProps } from './messages.js';
import { Action, Placeholder, showTopOf, StateBadge, Time } from './parts.js';
import { linkTo, usePlace } from './place.js';
import { urlOf, useAnswer } from './server.js';
import { clock, format, visible } from './words.js';

const FILTERS = ['state', 'key', 'tag', 'id', 'since', 'until'] as const;
type Filters = Partial<Record<(typeof FILTERS)[number] | 'cursor', string>>;

const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

// In the URL they have a prefix, since `key` and `id` alone lead to other views.
const PREFIX = 'find.';

const searchFor = (queue: string, filters: Filters): string =>
  linkTo({ queue, show: 'history', ...Object.fromEntries(Object.entries(filters).map(([name, value]) => [PREFIX + name, value])) });

const filtersIn = (place: URLSearchParams): Filters =>
  Object.fromEntries(
    [...place].filter(([name, value]) => name.startsWith(PREFIX) && value).map(([name, value]) => [name.slice(PREFIX.length), value]),
  );

export function SearchLink({ queue, filters = {}, children }: { queue: string; filters?: Filters; children: ComponentChildren }): VNode {
  return <a href={searchFor(queue, filters)}>{children}</a>;
}

export function Tags({ queue, tags }: { queue: string; tags: string[] }): VNode {
  return (
    <span class="tags">
      {tags.map((tag) => (
        <SearchLink key={tag} queue={queue} filters={{ tag }}>
          {visible(tag)}
        </SearchLink>
      ))}
    </span>
  );
}

/** A search of a queue's tracked messages. */
export function Search({ queue, settings, version, reload }: ListProps): VNode {
  const { cursor, ...filters } = filtersIn(usePlace());
  const answer = useAnswer<SearchPage>(urlOf('find', { ...filters, ...(cursor && { cursor }), queue }), undefined, version);
  const { records = [], cursor: older, at } = answer.value ?? {};
  const go = (next: Filters): void => {
    const link = searchFor(queue, next);
    if (link === location.hash) reload();
    else location.hash = link;
  };
  const turnTo = (page: Filters): void => {
    go({ ...filters, ...page });
    showTopOf(document.querySelector('.search'));
  };
  return (
    <>
      <SearchForm key={JSON.stringify(filters)} filters={filters} onSearch={go} at={at} />
      {records.length > 0 && <Results queue={queue} records={records} />}
      <Placeholder answer={answer} settings={settings} empty={records.length === 0}>
        {older ? 'No match so far, and there are older messages to search.' : `No ${cursor ? 'older ' : ''}tracked message matches.`}
      </Placeholder>
      {(cursor ?? older) && (
        <nav class="pager" aria-label="Pages">
          <span>Newest first</span>
          <Action off={!cursor} onClick={() => turnTo({})}>
            Newest
          </Action>
          <Action off={!older} onClick={() => turnTo({ cursor: older! })}>
            Older
          </Action>
        </nav>
      )}
    </>
  );
}

/** As a `datetime-local` input takes it. */
function localTime(iso: string | undefined): string {
  const time = new Date(iso ?? NaN);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19) ?? '';
}

function filtersOf(form: HTMLFormElement): Filters {
  const typed = new FormData(form);
  const filters: Filters = {};
  for (const name of FILTERS) {
    const text = typed.get(name) as string;
    // A key or tag may begin or end with a space.
    const value = name === 'id' ? text.trim() : name === 'since' || name === 'until' ? new Date(text).toJSON() : text;
    if (value) filters[name] = value;
  }
  return filters;
}

function SearchForm({ filters, onSearch, at }: { filters: Filters; onSearch: (filters: Filters) => void; at: number | undefined }): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    onSearch(filtersOf(event.currentTarget as HTMLFormElement));
  };
  const text = (name: keyof Filters, label: string): VNode => (
    <label>
      {label}
      <input type="text" name={name} defaultValue={filters[name] ?? ''} />
    </label>
  );
  const time = (name: keyof Filters, label: string): VNode => (
    <label>
      {label} ({ZONE})
      <input type="datetime-local" step={1} name={name} defaultValue={localTime(filters[name])} />
    </label>
  );
  return (
    <form class="search" role="search" aria-label="History" onSubmit={submit}>
      <label>
        State
        <select name="state">
          <option value="">any</option>
          {STATES.map((state) => (
            // The attribute only sets the first choice, so that a refresh of the counts does not undo the visitor's.
            <option key={state} ref={(option) => void option?.toggleAttribute('selected', state === filters.state)}>
              {state}
            </option>
          ))}
        </select>
      </label>
      {text('key', 'Key')}
      {text('tag', 'Tag')}
      {text('id', 'Id')}
      {time('since', 'Created from')}
      {time('until', 'Created before')}
      <p>
        <button class="primary">Search</button> {at && <span class="hint">As of {clock(at)}</span>}
      </p>
    </form>
  );
}

function Results({ queue, records }: { queue: string; records: FoundView[] }): VNode {
  return (
    <table>
      <thead>
        <tr>
          {['Message', 'State', 'Key', 'Tags', 'Attempts', 'Created'].map((label) => (
            <th key={label} scope="col">
              {label}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {records.map(({ id, state, key, tags, attempt, createdAt }) => (
          <tr key={id}>
            <th scope="row">
              <a href={linkTo({ queue, id })}>
                <code>{visible(id)}</code>
              </a>
            </th>
            <td data-label="State">
              <StateBadge state={state} />
            </td>
            <td data-label="Key">
              {key && (
                <SearchLink queue={queue} filters={{ key }}>
                  {visible(key)}
                </SearchLink>
              )}
            </td>
            <td data-label="Tags">
              <Tags queue={queue} tags={tags} />
            </td>
            <td data-label="Attempts">{format(attempt)}</td>
            <td data-label="Created" class="wide">
              <Time iso={createdAt} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
