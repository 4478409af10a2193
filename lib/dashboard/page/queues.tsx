import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { FIGURES, type Figure, type Settings } from '../views.js';
import { ALL, historyOf, totalOf, UNKNOWN, useCounts } from './history.js';
import { capitalized, Count, counted, Heading, linkTo, Pager, Trouble, visible } from './parts.js';
import { Sparkline, Summary } from './plot.js';

const ROWS = 50;
type Column = 'name' | Figure;

export function QueuesView({ settings }: { settings: Settings }): VNode {
  const answer = useCounts(ALL, settings.refreshMs);
  const [filter, setFilter] = useState('');
  const [order, setOrder] = useState<Column>('name');
  const [wanted, setOffset] = useState(0);

  const { value: overview } = answer;
  const stale = Boolean(answer.failure || answer.late || settings.problem);
  const rows = (overview?.queues ?? []).filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()));
  if (order !== 'name') rows.sort((a, b) => (b[order] ?? -1) - (a[order] ?? -1));
  const offset = wanted < rows.length ? wanted : 0;
  const shown = rows.slice(offset, offset + ROWS);
  const direction = order === 'name' ? 'ascending' : 'descending';
  const none = filter ? 'No queue matches.' : 'No queues yet.';

  const header = (column: Column): VNode => (
    <th key={column} scope="col" class={column === 'name' ? '' : 'number'} aria-sort={order === column ? direction : 'none'}>
      <button type="button" onClick={() => [setOrder(column), setOffset(0)]}>
        {column === 'name' ? 'Queue' : capitalized(column)}
      </button>
    </th>
  );

  return (
    <>
      <Heading>Queues</Heading>
      <Trouble answer={answer} settings={settings} />
      <Summary counts={overview ? totalOf(overview) : UNKNOWN} samples={historyOf(ALL)} stale={stale} />
      <section class={stale ? 'card stale' : 'card'} aria-label="Queues">
        <div class="toolbar">
          <input
            type="search"
            aria-label="Find a queue"
            placeholder="Find a queue"
            value={filter}
            onInput={(event) => [setFilter(event.currentTarget.value), setOffset(0)]}
          />
          {overview && !overview.unlisted && <span class="hint">{counted(rows.length, 'queue')}</span>}
        </div>
        {shown.length > 0 && (
          <div class="scroll">
            <table class="queues">
              <thead>
                <tr>
                  {header('name')}
                  {FIGURES.map(header)}
                  <th scope="col" class="trend">
                    Trend
                  </th>
                </tr>
              </thead>
              <tbody>
                {shown.map((queue) => (
                  <tr key={queue.name}>
                    <th scope="row">
                      <a href={linkTo({ queue: queue.name })}>{visible(queue.name)}</a>
                      {queue.error && <p class="failure">{visible(queue.error)}</p>}
                    </th>
                    {FIGURES.map((figure) => (
                      <td key={figure} class={`number ${figure}`}>
                        <Count value={queue[figure]} />
                      </td>
                    ))}
                    <td class="trend">
                      <Sparkline samples={historyOf(queue.name)} />
                    </td>
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        )}
        {overview && shown.length === 0 && (
          <p class="empty">
            {overview.unlisted ? `${overview.unlisted} You can also type a queue's name above.` : none}{' '}
            {filter && <a href={linkTo({ queue: filter })}>Open {visible(filter)}</a>}
          </p>
        )}
        {rows.length > ROWS && (
          <Pager offset={offset} shown={shown.length} size={ROWS} total={rows.length} more={offset + ROWS < rows.length} go={setOffset} />
        )}
      </section>
    </>
  );
}
