import type { VNode } from 'preact';
import type { StepView } from '../story-views.js';
import { errorLine, type Settings } from '../views.js';
import type { Changes } from './changes.js';
import { Children } from './children.js';
import { EventForm } from './event.js';
import { Payload, StateBadge, Time } from './parts.js';
import { visible } from './words.js';

/** The message whose steps these are. */
interface Flow {
  queue: string;
  id: string;
  ended: boolean;
  settings: Settings;
  changes: Changes;
}

const isOpen = ({ state }: StepView): boolean => state === 'running' || state === 'waiting';

export function Steps({ steps, flow }: { steps: StepView[]; flow: Flow }): VNode {
  return (
    <section class="card" aria-labelledby="steps">
      <h2 id="steps" class="item">
        Steps
      </h2>
      <ol class="steps">
        {steps.map((step, index) => {
          // A wait that was open when its message ended is still reported as waiting.
          const isCurrent = isOpen(step) && !flow.ended;
          return (
            <li key={`${index} ${step.name}`} aria-current={isCurrent ? 'step' : undefined}>
              <p>
                <strong>{visible(step.name)}</strong> <span class="hint">{step.kind}</span>{' '}
                <StateBadge state={isOpen(step) && flow.ended ? 'left open' : step.state} />{' '}
                {isCurrent && <span class="current">current</span>}
              </p>
              {step.error && <p class="failure">{visible(errorLine(step.error))}</p>}
              <Detail step={step} isCurrent={isCurrent} flow={flow} />
            </li>
          );
        })}
      </ol>
    </section>
  );
}

function Detail({ step, isCurrent, flow }: { step: StepView; isCurrent: boolean; flow: Flow }): VNode | null {
  const { queue, id, settings, changes } = flow;
  if (step.kind === 'gather') return <Children queue={queue} id={id} gather={step} settings={settings} />;
  if (step.kind === 'sleep')
    return (
      <p>
        {isCurrent ? 'Sleeping until' : step.state === 'done' ? 'Slept until' : 'Was to sleep until'} <Time iso={step.until} />
      </p>
    );
  if (step.value) return <Payload payload={step.value} />;
  if (step.kind === 'step') return null;
  if (!isCurrent) return <p>No event was received.</p>;
  return (
    <>
      {step.until && (
        <p>
          Times out at <Time iso={step.until} />
        </p>
      )}
      {!settings.readOnly && <EventForm queue={queue} id={id} name={step.name} changes={changes} />}
    </>
  );
}
