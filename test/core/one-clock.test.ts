import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../support/programs.js';

/** These run outside any instance, or are the system's clock itself. */
const EXEMPT =
  /^lib\/(cli|dashboard|otel|nestjs|threads)\/|^lib\/testing\/(cases\/|kit\/|fixture|waiting|message-tracker)|^lib\/(async\/clock|pipe\/system-time)\.ts/;

const SYSTEM =
  /\bDate\.now\b|new Date\(\)|\bperformance\.|\b(set|clear)(Timeout|Interval|Immediate)\b|MessageChannel|AbortSignal\.timeout|nextTick|hrtime|Math\.random|randomUUID|getRandomValues|randomBytes|\bv4\b|\brealClock\b/;

/** What `notices/pipe` runs on the system's clock. The classes take another, and the memory pipe gives them one. */
const HELPERS = 'after|monotonicMs|newId|retry|retryDelayMs|sleep|until|yieldToIo|yieldToLoop';
const importOf = (names: string) => new RegExp(`import \\{[^}]*\\b(${names})\\b[^}]*\\} from '[./a-z]*(pipe/index|system-time)\\.js'`);

function filesWith(pattern: RegExp, tops = ['lib', 'pipes/memory']): string[] {
  const files = tops.flatMap((top) =>
    readdirSync(join(ROOT, top), { recursive: true, encoding: 'utf8' }).map((name) => `${top}/${name.replaceAll('\\', '/')}`),
  );
  const codeOf = (file: string) => readFileSync(join(ROOT, file), 'utf8').replace(/^\s*(\/\/|\/\*|\*).*$/gm, '');
  return files.filter((file) => file.endsWith('.ts') && !EXEMPT.test(file) && pattern.test(codeOf(file))).toSorted();
}

describe('time and chance in lib and the memory pipe', () => {
  it('never come straight from the system', () => expect(filesWith(SYSTEM)).to.deep.equal([]));

  it("never come from the helpers that default to the system's clock", () => {
    expect(filesWith(importOf(HELPERS))).to.deep.equal([]);
    expect(filesWith(importOf('Condition|TimeSlicer'), ['lib'])).to.deep.equal([]);
    expect(filesWith(/new (Condition|TimeSlicer)\(\)|new FanOut\((?!.*clock\))/, ['pipes/memory'])).to.deep.equal([]);
  });

  it("default to the system's clock only where a clock is given", () =>
    expect(filesWith(/\bsystemClock\b/)).to.deep.equal([
      'lib/pipe/fan-out.ts',
      'lib/pipe/lapsed-leases.ts',
      'lib/runtime/runtime.ts',
      'pipes/memory/index.ts',
    ]));

  it('leave no variable in a module through which one run could change the next', () =>
    expect(filesWith(/^(export )?let /m)).to.deep.equal([
      // The last header parsed, which gives the same result as parsing it again.
      'lib/message/extra.ts',
      // A constant of the process, read when first needed.
      'lib/runtime/heap.ts',
      // Set and read within one constructor call.
      'lib/runtime/reporting-promise.ts',
    ]));
});
