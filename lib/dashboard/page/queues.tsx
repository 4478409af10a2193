import type { VNode } from 'preact';
import { UNKNOWN, type QueueRow, type Settings } from '../views.js';
import { ALL, historyOf, totalOf, useCounts } from './history.js';
import { BLOCKER_LABELS } from './limits.js';
import { Count, Heading, Pager, QueueLink, Trouble } from './parts.js';
import { amend, linkTo, offsetIn, usePlace } from './place.js';
import { Sparkline } from './plot.js';
import { labelOf, MEASURES, Summary, type Measure } from './summary.js';
import { counted, visible } from './words.js';

const ROWS = 50;
const names = new Intl.Collator(undefined, { numeric: true });

/** By name, or with the largest first and the unknown last. */
function sorted(queues: QueueRow[], order: Measure | undefined): QueueRow[] {
  const sizes = new Map(queues.map((queue) => [queue, order?.valueOf(queue.name, queue) ?? -Number.MAX_VALUE]));
  return queues.toSorted((a, b) => sizes.get(b)! - sizes.get(a)! || names.compare(a.name, b.name));
}

export function QueuesView({ settings }: { settings: Settings }): VNode {
  const answer = useCounts(ALL, settings.refreshMs);
  const place = usePlace();
  const typed = place.get('filter') ?? '';
  const filter = typed.trim();
  const order = MEASURES.find(({ id }) => id === place.get('sort'));

  const { value: overview } = answer;
  const total = overview ? totalOf(overview) : UNKNOWN;
  const stale = Boolean(answer.failure || answer.late || settings.problem);
  const matching = overview?.queues.filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()));
  const rows = sorted(matching ?? [], order);
  const offset = offsetIn(place) < rows.length ? offsetIn(place) : 0;
  const shown = rows.slice(offset, offset + ROWS);
  const none = filter ? 'No queue matches.' : 'No queues yet.';

  const header = (measure?: Measure): VNode => (
    <th
      key={measure?.id}
      scope="col"
      class={measure && 'number'}
      aria-sort={measure !== order ? 'none' : order ? 'descending' : 'ascending'}
    >
      <button type="button" onClick={() => amend({ sort: measure?.id ?? '', offset: 0 })}>
        {measure ? labelOf(measure, rows.find(({ finished }) => finished !== null) ?? total) : 'Queue'}
      </button>
    </th>
  );

  return (
    <>
      <Heading>Queues</Heading>
      <Trouble answer={answer} settings={settings} />
      <Summary name={ALL} figures={total} stale={stale} />
      <section class={stale ? 'card stale' : 'card'} aria-label="Queues">
        <div class="toolbar">
          <input
            type="search"
            aria-label="Find a queue"
            placeholder="Find a queue"
            value={typed}
            onInput={(event) => amend({ filter: event.currentTarget.value, offset: 0 })}
          />
          {overview && !overview.unlisted && <span class="hint">{counted(rows.length, 'queue')}</span>}
        </div>
        {shown.length > 0 && (
          <div class="scroll">
            <table class="queues">
              <thead>
                <tr>
                  {header()}
                  {MEASURES.map(header)}
                </tr>
              </thead>
              <tbody>
                {shown.map((queue) => (
                  <Row key={queue.name} queue={queue} />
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
          <Pager offset={offset} shown={shown.length} size={ROWS} total={rows.length} more={offset + ROWS < rows.length} />
        )}
      </section>
    </>
  );
}

function Row({ queue }: { queue: QueueRow }): VNode {
  return (
    <tr>
      <th scope="row">
        <QueueLink name={queue.name} />
        {queue.blockers?.map(({ reason }) => (
          <span key={reason} class="badge warning">
            {BLOCKER_LABELS[reason]}
          </span>
        ))}
        {queue.error && <p class="failure">{visible(queue.error)}</p>}
      </th>
      {MEASURES.map((measure) => (
        <td key={measure.id} class={`number ${measure.id}`} data-label={labelOf(measure, queue)}>
          <Count value={measure.valueOf(queue.name, queue)} text={measure.text} />
          {measure.id === 'trend' && <Sparkline samples={historyOf(queue.name)} />}
        </td>
      ))}
    </tr>
  );
}
