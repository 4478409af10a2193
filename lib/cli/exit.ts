import { hasCode } from '../dashboard/counts.js';

export const EXIT = { ok: 0, failed: 1, badInput: 2, unreachable: 3, declined: 4, interrupted: 130 } as const;

/** A failure that a command finds itself, with the code to exit with. */
export class CliError extends Error {
  readonly exitCode: number;

  constructor(exitCode: number, message: string) {
    super(message);
    this.exitCode = exitCode;
  }
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof CliError) return error.exitCode;
  if (hasCode(error, 'INVALID_ARGUMENT', 'INVALID_PAYLOAD', 'TOO_LARGE')) return EXIT.badInput;
  return hasCode(error, 'UNAVAILABLE') ? EXIT.unreachable : EXIT.failed;
}

/** Tells a command to stop cleanly: on a signal, or when its output is closed. A second signal ends the process at once. */
export function interruption(): { signal: AbortSignal; happened: Promise<void> } {
  const controller = new AbortController();
  const happened = new Promise<void>((resolve) => {
    const interrupt = (): void => {
      process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
      controller.abort();
      resolve();
    };
    process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
    process.stdout.once('error', interrupt);
  });
  return { signal: controller.signal, happened };
}
