/** `SCALE=10` runs the cases about memory and stalls at ten times their size. */
export const SCALE = Number(process.env.SCALE ?? 1);
