import { EXIT, CliError } from './exit.js';
import { problemWith } from './json.js';

export interface Batch {
  payloads: string[];
  /** The line that each payload is on, from 1. */
  lines: number[];
}

export interface LineOptions {
  fromLine: number;
  bigNumbers?: boolean;
  keepArray?: boolean;
}

export class BadLineError extends CliError {
  readonly line: number;

  constructor(line: number, fault: string) {
    super(EXIT.badInput, `Line ${line} ${fault}`);
    this.line = line;
  }
}

const NEWLINE = 0x0a;
// The library's largest message. Without a limit, a file with no line ends would be read into memory whole.
const LONGEST_LINE = 8 * 1024 * 1024;
const BATCH_LINES = 1000;
const SPLIT_ARRAY = "pass it through jq -c '.[]'";

// It also drops a BOM, from any line, so files joined with `cat` are fine.
const decoder = new TextDecoder('utf-8', { fatal: true });

function payloadOf(bytes: Uint8Array, line: number, { bigNumbers }: LineOptions): string {
  let json: string;
  try {
    json = decoder.decode(bytes).trim();
  } catch {
    throw new BadLineError(line, 'is not valid UTF-8. Save the file as UTF-8, or convert it with iconv.');
  }
  const fault = json && problemWith(json, bigNumbers);
  if (!fault) return json;
  if (json.includes('\0'))
    throw new BadLineError(line, 'holds NUL bytes, as UTF-16 does. Save the file as UTF-8, or convert it with iconv.');
  if (!fault.startsWith('is not JSON')) throw new BadLineError(line, fault);
  if (json.includes('\r')) throw new BadLineError(line, `${fault} If its lines end in CR alone, pass the file through tr '\\r' '\\n'.`);
  const array = json.startsWith('[') ? ` If the file is one array, ${SPLIT_ARRAY}.` : '';
  throw new BadLineError(line, `${fault} Each line must be one whole JSON value, ending in LF or CRLF.${array}`);
}

/** Yields what each chunk completes, so a slow writer's lines do not wait for a full batch. All before a bad line is yielded first. */
export async function* batchesOf(chunks: AsyncIterable<Buffer>, options: LineOptions): AsyncGenerator<Batch> {
  let batch: Batch = { payloads: [], lines: [] };
  let line = 1;
  let begun: Buffer[] = [];
  let begunBytes = 0;
  /** Lines that are not empty, skipped ones included. */
  let filled = 0;

  const extend = (piece: Buffer): void => {
    if (line < options.fromLine) {
      if (filled === 0 && piece.toString().trim()) filled++;
      return;
    }
    begun.push(piece);
    begunBytes += piece.length;
    if (begunBytes <= LONGEST_LINE) return;
    throw new BadLineError(line, `is longer than 8 MiB, the most that a message can hold. If the file is one array, ${SPLIT_ARRAY}.`);
  };
  const finish = (): void => {
    const payload = begunBytes > 0 && payloadOf(begun.length === 1 ? begun[0]! : Buffer.concat(begun), line, options);
    if (payload) {
      filled++;
      batch.payloads.push(payload);
      batch.lines.push(line);
    }
    line++;
    begun = [];
    begunBytes = 0;
  };
  // Until another line comes, an array may be a whole JSON file, whose items were meant as the messages.
  const loneArray = (): boolean => filled === 1 && !options.keepArray && batch.payloads[0]?.startsWith('[') === true;
  function* flush(): Generator<Batch> {
    const full = batch;
    batch = { payloads: [], lines: [] };
    if (full.lines.length > 0) yield full;
  }

  try {
    for await (const chunk of chunks) {
      let start = 0;
      for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
        extend(chunk.subarray(start, end));
        finish();
        if (batch.lines.length === BATCH_LINES) yield* flush();
      }
      extend(chunk.subarray(start));
      if (!loneArray()) yield* flush();
    }
    finish();
  } catch (error) {
    if (error instanceof BadLineError) yield* flush();
    throw error;
  }
  if (loneArray()) {
    const choices = `To queue each item, ${SPLIT_ARRAY}. To queue the array as one message, add --keep-array.`;
    throw new BadLineError(batch.lines[0]!, `is an array, and the file has no other line. ${choices}`);
  }
  yield* flush();
}
