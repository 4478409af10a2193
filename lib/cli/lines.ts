import { EXIT, Stop } from './exit.js';
import { faultIn } from './json.js';

export interface Batch {
  payloads: string[];
  /** The line that each payload is on, from 1. */
  lines: number[];
}

export interface LineOptions {
  fromLine: number;
  bigNumbers?: boolean;
}

export class BadLine extends Stop {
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

// It also drops a BOM, from any line, so files joined with `cat` are fine.
const decoder = new TextDecoder('utf-8', { fatal: true });

function payloadOf(bytes: Uint8Array, line: number, { bigNumbers }: LineOptions): string {
  let json: string;
  try {
    json = decoder.decode(bytes).trim();
  } catch {
    throw new BadLine(line, 'is not valid UTF-8. Save the file as UTF-8, or convert it with iconv.');
  }
  const fault = json && faultIn(json, bigNumbers);
  if (!fault) return json;
  if (json.includes('\0')) throw new BadLine(line, 'holds NUL bytes, as UTF-16 does. Save the file as UTF-8, or convert it with iconv.');
  if (!fault.startsWith('is not JSON')) throw new BadLine(line, fault);
  const array = line === 1 && json.startsWith('[') ? " If the file is one array, pass it through jq -c '.[]'." : '';
  throw new BadLine(line, `${fault} Each line must be one whole JSON value, ending in LF or CRLF.${array}`);
}

/** Yields what each chunk completes, so a slow writer's lines do not wait for a full batch. All before a bad line is yielded first. */
export async function* batchesOf(chunks: AsyncIterable<Buffer>, options: LineOptions): AsyncGenerator<Batch> {
  let batch: Batch = { payloads: [], lines: [] };
  let line = 1;
  let begun: Buffer[] = [];
  let begunBytes = 0;

  const extend = (piece: Buffer): void => {
    if (line < options.fromLine) return;
    begun.push(piece);
    begunBytes += piece.length;
    if (begunBytes > LONGEST_LINE) throw new BadLine(line, 'is longer than 8 MiB, the most that a message can hold.');
  };
  const finish = (): void => {
    const payload = begunBytes > 0 && payloadOf(begun.length === 1 ? begun[0]! : Buffer.concat(begun), line, options);
    if (payload) {
      batch.payloads.push(payload);
      batch.lines.push(line);
    }
    line++;
    begun = [];
    begunBytes = 0;
  };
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
      yield* flush();
    }
    finish();
  } catch (error) {
    yield* flush();
    throw error;
  }
  yield* flush();
}
