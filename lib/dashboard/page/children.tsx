import type { VNode } from 'preact';
import { STATES, type ChildView, type StepView } from '../story-views.js';
import { PAGE_SIZE, type Settings } from '../views.js';
import { MessageLink, Pager, Placeholder, StateBadge } from './parts.js';
import { amend, linkTo, offsetIn, usePlace } from './place.js';
import { urlOf, useAnswer } from './server.js';
import { format } from './words.js';

interface ChildrenProps {
  queue: string;
  id: string;
  gather: Extract<StepView, { kind: 'gather' }>;
  settings: Settings;
}

/** A gather's children: how many are in each state, and one page of them. */
export function Children({ queue, id, gather: { name: step, count, counts, children }, settings }: ChildrenProps): VNode {
  const place = usePlace();
  const isChosen = place.get('step') === step;
  const state = STATES.find((each) => isChosen && each === place.get('state'));
  const offset = isChosen ? offsetIn(place) : 0;
  const total = state ? counts[state] : count;
  const shown = Math.max(0, Math.min(PAGE_SIZE, total - offset));
  return (
    <>
      <p class="filters">
        <a href={linkTo({ queue, id })} aria-current={!state}>
          {count === 1 ? '1 child' : `${format(count)} children`}
        </a>
        {STATES.filter((each) => counts[each] > 0 || each === state).map((each) => (
          <a key={each} class={`badge is-${each}`} href={linkTo({ queue, id, step, state: each })} aria-current={each === state}>
            {format(counts[each])} {each}
          </a>
        ))}
      </p>
      {state || offset > 0 ? (
        <LaterPage url={urlOf('children', { queue, id, step, state: state ?? '', offset: String(offset) })} settings={settings} />
      ) : (
        <List rows={children} />
      )}
      {(total > PAGE_SIZE || offset > 0) && (
        <Pager
          offset={offset}
          shown={shown}
          size={PAGE_SIZE}
          total={total}
          more={offset + PAGE_SIZE < total}
          label={`Pages of ${step}`}
          onPage={(next) => amend({ step, state: state ?? '', offset: next })}
        />
      )}
    </>
  );
}

function LaterPage({ url, settings }: { url: string; settings: Settings }): VNode {
  const answer = useAnswer<ChildView[]>(url, settings.refreshMs);
  return (
    <>
      <List rows={answer.value ?? []} />
      <Placeholder answer={answer} settings={settings} empty={answer.value?.length === 0}>
        No children to show here.
      </Placeholder>
    </>
  );
}

function List({ rows }: { rows: ChildView[] }): VNode {
  return (
    <ul class="children">
      {rows.map(({ queue, id, index, state }) => (
        <li key={index}>
          <span class="hint">{format(index + 1)}.</span> <StateBadge state={state ?? 'no record'} /> <MessageLink queue={queue} id={id} />
        </li>
      ))}
    </ul>
  );
}
