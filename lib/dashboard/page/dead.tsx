import type { VNode } from 'preact';
import { errorLine, PAGE_SIZE, type GroupList, type Overview } from '../views.js';
import { useChanges, type Changes, type Question } from './changes.js';
import { MessageList, useList, type ListProps } from './messages.js';
import { Action, Pager, Placeholder, Time } from './parts.js';
import { offsetIn, usePlace } from './place.js';
import { get, post, urlOf, useAnswer } from './server.js';
import { forgetTicks, useTicks } from './ticks.js';
import { clock, counted, format, visible } from './words.js';

type Verb = 'Redrive' | 'Delete';

const letters = (count: number): string => counted(count, 'dead letter');

function question(verb: Verb, what: string, queue: string, note = ''): Question {
  const detail = verb === 'Delete' ? 'This cannot be undone.' : 'They go back to the queue with fresh attempts.';
  return { title: `${verb} ${what} of ${queue}?`, detail: `${note} ${detail}`, verb, kind: verb === 'Delete' ? 'danger' : 'primary' };
}

const clear = async (verb: Verb, queue: string, selection: string[][]): Promise<number> =>
  (await post<{ count: number }>(verb.toLowerCase(), [['queue', queue], ...selection])).count;

function report(verb: Verb, count: number, expected: number | null): string {
  const rest = expected !== null && count < expected ? ` ${format(expected - count)} more could not be found.` : '';
  return `${verb === 'Delete' ? 'Deleted' : 'Redrove'} ${letters(count)}.${rest}`;
}

/** Asks about the letters that were counted at the time `at`, and touches no later one. */
function askAboutCounted(
  changes: Changes,
  verb: Verb,
  queue: string,
  count: number | null,
  at: number,
  group?: GroupList['groups'][0],
): void {
  const selection = [group ? ['group', group.group] : ['all', 'true'], ['before', String(at + 1)]];
  if (count !== null) selection.push(['limit', String(count)]);
  const note = `${group ? `Their error is “${errorLine(group.error).slice(0, 200)}”. ` : ''}Any that died after ${clock(at)} stay.`;
  changes.ask(question(verb, count === null ? 'every dead letter' : letters(count), queue, note), async () => {
    forgetTicks(queue);
    return report(verb, await clear(verb, queue, selection), count);
  });
}

const focusActions = (): void => document.querySelector<HTMLElement>('.toolbar > input + button')!.focus();

export function DeadLetters(props: ListProps): VNode {
  const { queue, settings, reload } = props;
  const answer = useList(props, 'dead');
  const changes = useChanges(settings, reload);
  const [ticked, tick] = useTicks(queue);
  const onPage = answer.value?.messages.map(({ ref }) => ref) ?? [];

  const clearTicked = async (verb: Verb): Promise<string> => {
    let count = 0;
    // A URL holds only so many. If a request fails, those that are left stay ticked.
    for (let start = 0; start < ticked.length; start += PAGE_SIZE) {
      const refs = ticked.slice(start, start + PAGE_SIZE);
      count += await clear(
        verb,
        queue,
        refs.map((ref) => ['id', ref]),
      );
      tick(refs, false);
    }
    return report(verb, count, ticked.length);
  };
  const askAboutAll = (verb: Verb): void =>
    changes.run(async () => {
      const { at, queues } = await get<Overview>(urlOf('queues', { queue }));
      if (queues[0]!.dead === 0) return 'The broker counted no dead letters.';
      askAboutCounted(changes, verb, queue, queues[0]!.dead, at);
      return '';
    });
  const [noneTicked, none] = [changes.busy || ticked.length === 0, changes.busy || onPage.length === 0];

  if (settings.readOnly) return <MessageList {...props} list="dead" answer={answer} />;
  return (
    <MessageList
      {...props}
      list="dead"
      answer={answer}
      reload={changes.refresh}
      status={changes.status}
      checkbox={({ id, ref }) => (
        <>
          <input
            type="checkbox"
            aria-label={`Select ${id}`}
            checked={ticked.includes(ref)}
            onChange={(event) => tick([ref], event.currentTarget.checked)}
          />
          {ticked.includes(ref) && (
            <button type="button" class="skip" onClick={focusActions}>
              Go to the actions
            </button>
          )}
        </>
      )}
    >
      <input
        type="checkbox"
        aria-label="Select all on this page"
        checked={onPage.length > 0 && onPage.every((ref) => ticked.includes(ref))}
        onChange={(event) => tick(onPage, event.currentTarget.checked)}
      />
      <Action off={noneTicked} onClick={() => changes.run(() => clearTicked('Redrive'))}>
        Redrive selected
      </Action>
      <Action
        off={noneTicked}
        kind="danger"
        onClick={() => changes.ask(question('Delete', letters(ticked.length), queue), () => clearTicked('Delete'))}
      >
        Delete selected
      </Action>
      <Action off={noneTicked} onClick={() => tick(ticked, false)}>
        Unselect
      </Action>
      <span class="hint">{format(ticked.length)} selected</span>
      <span class="grow" />
      <Action off={none} onClick={() => askAboutAll('Redrive')}>
        Redrive all
      </Action>
      <Action off={none} kind="danger" onClick={() => askAboutAll('Delete')}>
        Delete all
      </Action>
    </MessageList>
  );
}

export function ErrorGroups({ queue, counts, settings, version, reload }: ListProps): VNode {
  const answer = useAnswer<GroupList>(urlOf('groups', { queue }), undefined, version);
  const changes = useChanges(settings, reload);
  const { at = 0, groups = [], complete = true } = answer.value ?? {};
  const wanted = offsetIn(usePlace());
  const offset = wanted < groups.length ? wanted : 0;
  const shown = groups.slice(offset, offset + PAGE_SIZE);
  const read = groups.reduce((sum, { count }) => sum + count, 0);
  return (
    <>
      <div class="toolbar">
        <span class="grow hint">
          {groups.some(({ error }) => error.message.includes('…')) && '“…” stands for an id or number that differs. '}
          {!complete && `Only the oldest ${letters(read)} are grouped.`}
        </span>
        {answer.value && <span class="hint">As of {clock(at)}</span>}
        <Action onClick={changes.refresh}>Refresh</Action>
      </div>
      {changes.status}
      <Placeholder answer={answer} settings={settings} empty={groups.length === 0}>
        {counts.dead ? `The count is now ${format(counts.dead)}. Refresh to group them.` : 'No dead letters.'}
      </Placeholder>
      <ul class="rows">
        {shown.map((group) => (
          <li key={group.group} class="item">
            <strong class="size">{format(group.count)}</strong>
            <div class="grow">
              <p class="failure">{visible(errorLine(group.error).slice(0, 500))}</p>
              <p class="hint">
                Latest: <Time iso={group.lastDiedAt} />
              </p>
            </div>
            {!settings.readOnly && (
              <Action off={changes.busy} onClick={() => askAboutCounted(changes, 'Redrive', queue, group.count, at, group)}>
                Redrive group
              </Action>
            )}
          </li>
        ))}
      </ul>
      {groups.length > PAGE_SIZE && (
        <Pager offset={offset} shown={shown.length} size={PAGE_SIZE} total={groups.length} more={offset + PAGE_SIZE < groups.length} />
      )}
    </>
  );
}
