import { open } from 'node:fs/promises';
import { addAbortSignal, type Readable } from 'node:stream';
import type { Notices, NoticesError, QueueOptions } from '../index.js';
import { reasonOf } from '../pipe/index.js';
import { EXIT, exitCodeOf, interruption, CliError } from './exit.js';
import { ImportReport } from './import-report.js';
import { verbatim } from './json.js';
import { BadLineError, batchesOf, type Batch, type LineOptions } from './lines.js';
import { connected, type Globals } from './session.js';
import { report, showProgress } from './terminal.js';

// Enough to keep the broker busy while the next lines are read. It also bounds memory, and the lines in doubt after a failure.
const BATCHES_IN_FLIGHT = 4;

type Send = (payloads: string[]) => Promise<unknown>;

async function openInput(path: string): Promise<{ input: Readable; share: () => string }> {
  if (path === '-') return { input: process.stdin, share: () => '' };
  try {
    const file = await open(path);
    const { size } = await file.stat();
    const input = file.createReadStream({ highWaterMark: 128 * 1024 });
    return { input, share: () => (size > 0 ? `, ${Math.floor((100 * input.bytesRead) / size)}%` : '') };
  } catch (error) {
    throw new CliError(EXIT.badInput, `Cannot read the file: ${reasonOf(error)}`);
  }
}

/** Stops at the first failure, and resolves with it once every line that was sent has its result in the report. */
async function sendLines(input: Readable, send: Send, imported: ImportReport, options: LineOptions): Promise<CliError | undefined> {
  const refused = new AbortController();
  const stopped = AbortSignal.any([interruption().signal, refused.signal]);
  const inFlight: Promise<void>[] = [];
  let sendFailure: CliError | undefined;
  let readFailure: CliError | undefined;

  const settle = async ({ payloads, lines }: Batch, earlier: Promise<void> | undefined): Promise<void> => {
    const failures = await send(payloads).then(
      () => [],
      (error: NoticesError) => {
        refused.abort();
        return error.failures ?? lines.map((_, index) => ({ index, error }));
      },
    );
    await earlier;
    const errors = new Map(failures.map(({ index, error }) => [index, error]));
    for (const [index, line] of lines.entries()) {
      const error = errors.get(index);
      imported.record(line, !error ? 'queued' : error.mayBeStored ? 'uncertain' : 'notQueued');
      if (error) sendFailure ??= new CliError(exitCodeOf(error), `Line ${line} failed: ${error.message}`);
    }
  };

  try {
    for await (const batch of batchesOf(addAbortSignal(stopped, input), options)) {
      if (inFlight.length === BATCHES_IN_FLIGHT) await inFlight.shift();
      stopped.throwIfAborted();
      inFlight.push(settle(batch, inFlight.at(-1)));
    }
  } catch (error) {
    if (error instanceof BadLineError) readFailure = error;
    else if (stopped.aborted) readFailure = new CliError(EXIT.interrupted, 'Interrupted.');
    else readFailure = new CliError(EXIT.badInput, `Cannot read the file: ${reasonOf(error)}`);
  }
  await inFlight.at(-1);
  if (readFailure instanceof BadLineError) imported.nextLine = readFailure.line;
  return sendFailure ?? readFailure;
}

export async function queueFile(name: string, path: string, sendOptions: QueueOptions, options: Globals & LineOptions): Promise<void> {
  const { input, share } = await openInput(path);
  const load = async (notices: Notices): Promise<void> => {
    // A bad name or option is no line's fault.
    await notices.queueMany(name, [], sendOptions);
    const imported = new ImportReport(options.fromLine);
    const hideProgress = showProgress('Queued', () => imported.queued, share);
    const failure = await sendLines(input, (payloads) => notices.queueMany(name, payloads, sendOptions), imported, options).finally(
      hideProgress,
    );
    const { queued, lines, nextLine, resumeAt = null } = imported;
    const rest = failure && { lines, nextLine, resumeAt, error: failure.message };
    report(options.json, { queued, complete: !failure, ...rest }, ...imported.describe(!failure));
    if (failure) throw failure;
  };
  await connected(options, load, verbatim).finally(() => input.destroy());
}
