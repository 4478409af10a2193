import { useState } from 'preact/hooks';

// The `ref`s of each queue's ticked dead letters. They outlive the list, so that following a link and going back keeps them.
const ticks = new Map<string, string[]>();

/** For a change that may take ticked letters away. One that died again would come back ticked, perhaps out of sight. */
export const forgetTicks = (queue: string): void => void ticks.delete(queue);

export function useTicks(queue: string): [ticked: string[], tick: (refs: string[], on: boolean) => void] {
  const [, setShown] = useState<string[]>([]);
  const tick = (refs: string[], on: boolean): void => {
    const before = ticks.get(queue) ?? [];
    const after = on ? [...new Set([...before, ...refs])] : before.filter((ref) => !refs.includes(ref));
    ticks.set(queue, after);
    setShown(after);
  };
  return [ticks.get(queue) ?? [], tick];
}
