/** Lets transforms overlap, and gives their results in the order of the calls. */
export function inCallOrder(): (result: unknown) => Promise<unknown> {
  let last: Promise<unknown> | undefined;
  return (result) => (last = Promise.allSettled([result, last]).then(() => result));
}
