import type { VNode } from 'preact';
import type { ScheduleView, Settings } from '../views.js';
import { useChanges } from './changes.js';
import { Action, Heading, Placeholder, QueueLink, Time } from './parts.js';
import { post, urlOf, useAnswer, useVersion } from './server.js';
import { duration, visible } from './words.js';

export function SchedulesView({ settings }: { settings: Settings }): VNode {
  const [version, reload] = useVersion(settings);
  const answer = useAnswer<ScheduleView[]>(urlOf('schedules'), settings.refreshMs, version);
  const changes = useChanges(settings, reload);
  const schedules = answer.value ?? [];

  const runNow = ({ id, queue }: ScheduleView): void =>
    changes.ask(
      { title: `Run ${id} now?`, detail: `It sends one message to ${queue}. Its next time stays.`, verb: 'Run', kind: 'primary' },
      async () => {
        return `Sent message ${(await post<{ id: string }>('run-schedule', { id })).id} to ${queue}.`;
      },
    );
  const remove = ({ id }: ScheduleView): void =>
    changes.ask(
      { title: `Remove ${id}?`, detail: 'A program that declares it again brings it back.', verb: 'Remove', kind: 'danger' },
      async () => {
        return (await post<{ changed: boolean }>('unschedule', { id })).changed ? `Removed ${id}.` : `${id} had already been removed.`;
      },
    );

  return (
    <>
      <Heading>Schedules</Heading>
      <section class="card" aria-label="Schedules">
        {changes.status}
        <Placeholder answer={answer} settings={settings} empty={schedules.length === 0}>
          No schedules.
        </Placeholder>
        {schedules.length > 0 && (
          <table>
            <thead>
              <tr>
                {['Schedule', 'Queue', 'When', 'Next', 'Last'].map((label) => (
                  <th key={label} scope="col">
                    {label}
                  </th>
                ))}
                {!settings.readOnly && <td />}
              </tr>
            </thead>
            <tbody>
              {schedules.map((schedule) => (
                <tr key={schedule.id}>
                  <th scope="row">{visible(schedule.id)}</th>
                  <td data-label="Queue">
                    <QueueLink name={schedule.queue} />
                  </td>
                  <td data-label="When">
                    {schedule.cron ? (
                      <code>{visible(`${schedule.cron} (${schedule.timeZone})`)}</code>
                    ) : (
                      `every ${duration(schedule.everyMs!)}`
                    )}
                  </td>
                  <td data-label="Next">
                    {schedule.nextAt ? <Time iso={schedule.nextAt} /> : 'ended'}
                    {schedule.overdue && <p class="failure">Overdue: no process is firing it.</p>}
                  </td>
                  <td data-label="Last">{schedule.lastAt ? <Time iso={schedule.lastAt} /> : 'no tick yet'}</td>
                  {!settings.readOnly && (
                    <td class="actions">
                      <Action off={changes.busy} onClick={() => runNow(schedule)}>
                        Run now
                      </Action>
                      <Action off={changes.busy} kind="danger" onClick={() => remove(schedule)}>
                        Remove
                      </Action>
                    </td>
                  )}
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </section>
    </>
  );
}
