import type { VNode } from 'preact';
import type { BlockerView, QueueRow, QueueSetup, Settings } from '../views.js';
import { useChanges } from './changes.js';
import { PauseButton } from './pause.js';
import { post } from './server.js';
import { clock, dateAndTime, duration, format, quoted, rateLimit, visible } from './words.js';

export const BLOCKER_LABELS: Record<BlockerView['reason'], string> = {
  paused: 'paused',
  rate: 'at rate limit',
  keyRate: 'key at rate limit',
  concurrency: 'at concurrency limit',
  store: 'store unreachable',
};

const NAMED_KEYS = 5;

// A limit stays on show for a while after the reading that found it.
const nextStart = (until: string): string => (Date.parse(until) > Date.now() ? ` The next may start at ${clock(until)}.` : '');

function explainKeyRate({ keys: [first, ...others], until, ...rate }: Extract<BlockerView, { reason: 'keyRate' }>): string {
  const text = `Key ${quoted(first!)} is at its rate limit of ${rateLimit(rate)}.${nextStart(until)}`;
  if (others.length === 0) return text;
  const named = others.slice(0, NAMED_KEYS - 1).map(quoted);
  return `${text} Also at their limits: ${named.join(', ')}${others.length > named.length ? ' and more' : ''}.`;
}

function explain(blocker: BlockerView): string {
  if (blocker.reason === 'paused') return `Paused until ${blocker.until ? dateAndTime(blocker.until) : 'it is resumed'}. Sends go on.`;
  if (blocker.reason === 'rate') return `At its rate limit of ${rateLimit(blocker)}.${nextStart(blocker.until)}`;
  if (blocker.reason === 'keyRate') return explainKeyRate(blocker);
  if (blocker.reason === 'concurrency') return `At its concurrency limit of ${format(blocker.max)}.`;
  return `The store cannot be read, so a pause or limit cannot be checked. ${blocker.error}`;
}

function describe(limits: QueueSetup['limits']): string {
  if (!limits) return 'unknown';
  const { rate, keyRate, concurrency, keyConcurrency, maxLength, ttlMs } = limits;
  const parts = [
    rate && rateLimit(rate),
    keyRate && `${rateLimit(keyRate)} for each key`,
    concurrency && `${format(concurrency)} at once`,
    keyConcurrency && `${format(keyConcurrency)} at once for each key`,
    maxLength && `a length of ${format(maxLength)}`,
    ttlMs && `expiry after ${duration(ttlMs)}`,
  ];
  return parts.filter(Boolean).join(' · ') || 'none';
}

interface LimitsProps {
  row: QueueRow;
  /** It does not arrive while the store is down, which is when the blockers matter most. */
  setup: QueueSetup | undefined;
  settings: Settings;
  stale: boolean;
  reload: () => void;
}

/** A queue's limits, what is holding it back, and its pause. */
export function Limits({ row: { name: queue, blockers, unused }, setup, settings, stale, reload }: LimitsProps): VNode {
  const changes = useChanges(settings, reload);
  const paused = blockers?.some(({ reason }) => reason === 'paused') ?? false;
  // Without the store, nothing tells whether the button should pause or resume.
  const isKnown = blockers?.every(({ reason }) => reason !== 'store');
  const canPause = setup?.can.pause && isKnown && !unused && !settings.readOnly;
  return (
    <section class="card" aria-label="Limits">
      <div class="item">
        <p class="grow">
          <span class="hint">Limits:</span> {describe(setup?.limits ?? null)}
        </p>
        {canPause && <PauseButton paused={paused} changes={changes} send={(verb) => post(verb, { queue })} />}
      </div>
      {changes.status}
      {!stale && !blockers && <p class="outcome">Whether a pause or limit is holding it back is unknown.</p>}
      {!stale &&
        blockers?.map((blocker) => (
          <p key={blocker.reason} class="outcome warning">
            {visible(explain(blocker))}
          </p>
        ))}
    </section>
  );
}
