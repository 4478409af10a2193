let limit: number | undefined;

/** A share of the most that this process's heap can hold, in bytes. A browser does not tell, so it counts as 1 GiB. */
export function heapShare(fraction: number): number {
  limit ??= globalThis.process?.getBuiltinModule?.('node:v8').getHeapStatistics().heap_size_limit ?? 2 ** 30;
  return Math.floor(limit * fraction);
}
