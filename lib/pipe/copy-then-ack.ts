import type { Disposition } from './contract.js';
import type { Delivery, Outcome } from './envelope.js';
import { asNoticesError } from './errors.js';

/** Outcomes are indexed within the dispositions given. A rejection stands for all of them. */
type Step<D extends Delivery> = (dispositions: readonly Disposition<D>[]) => Promise<readonly Outcome[]>;

/** How a broker that cannot move a message in one step carries out dispositions. */
export interface CopySteps<D extends Delivery> {
  needsCopy(disposition: Disposition<D>): boolean;
  /** Sends each disposition's copy, and resolves once the broker has confirmed them. */
  copy: Step<D>;
  /** Acknowledges the dispositions that have a copy, and carries out those that need none. */
  finish: Step<D>;
}

// When only the acknowledgement failed, lib's repeat of the disposition must not send a second copy.
const copied = new WeakSet<Delivery>();

/** Copies first and acknowledges after: a crash between the two duplicates a message instead of losing it. */
export async function copyThenAck<D extends Delivery>(dispositions: readonly Disposition<D>[], broker: CopySteps<D>): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];

  /** Resolves with the positions that succeeded. */
  async function run(step: 'copy' | 'finish', positions: number[]): Promise<number[]> {
    if (positions.length === 0) return positions;
    let failures: readonly Outcome[];
    try {
      failures = await broker[step](positions.map((position) => dispositions[position]!));
    } catch (thrown) {
      const error = asNoticesError(thrown);
      failures = positions.map((_, index) => ({ index, error }));
    }
    if (failures.length === 0) return positions;
    for (const failure of failures) outcomes.push({ ...failure, index: positions[failure.index]! });
    const failed = new Set(failures.map(({ index }) => index));
    return positions.filter((_, index) => !failed.has(index));
  }

  async function move(positions: number[]): Promise<void> {
    const stored = await run('copy', positions);
    for (const position of stored) copied.add(dispositions[position]!.delivery);
    await run('finish', stored);
  }

  const moving: number[] = [];
  const direct: number[] = [];
  dispositions.forEach((disposition, position) =>
    (broker.needsCopy(disposition) && !copied.has(disposition.delivery) ? moving : direct).push(position),
  );
  await Promise.all([run('finish', direct), move(moving)]);
  return outcomes.toSorted((a, b) => a.index - b.index);
}
