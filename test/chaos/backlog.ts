import { closeSync, openSync, readFileSync } from 'node:fs';

const LOOK_MS = 50;
// Enough for a fault to find the queue full of work, and little enough that recovery is not mostly catching up.
const MOST_UNHANDLED = 5000;

/** Follows the ledger, and says when producers should wait for the workers, as they must on a slow machine. Returns its undo. */
export function watchBacklog(ledger: string, changed: (hold: boolean) => void): () => void {
  const file = openSync(ledger, 'r');
  let unhandled = 0;
  let holding = false;
  const timer = setInterval(() => {
    const fresh = readFileSync(file, 'utf8');
    unhandled += fresh.split('confirmed').length - fresh.split('handled').length;
    if (holding !== unhandled > MOST_UNHANDLED) changed((holding = !holding));
  }, LOOK_MS);
  return () => {
    clearInterval(timer);
    closeSync(file);
  };
}
