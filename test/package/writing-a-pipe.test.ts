import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { conformance } from '../../lib/testing/index.js';
import { overlapping } from '../faults/together.js';
import { examplesIn } from './examples.js';

describe('the pipe in docs/internals/writing-a-pipe.md', () => {
  const { code } = examplesIn('docs/internals/writing-a-pipe.md').find((example) => example.code.includes('class TablePipe'))!;
  let TablePipe;

  before(async () => {
    const folder = mkdtempSync(join(tmpdir(), 'notices-'));
    const file = join(folder, 'table-pipe.mts');
    // The suite runs from source, so the pipe must too. docs.test.ts type-checks it against the built package.
    writeFileSync(file, code.replaceAll('notices/pipe', new URL('../../lib/pipe/index.ts', import.meta.url).href));
    ({ TablePipe } = await import(pathToFileURL(file).href).finally(() => rmSync(folder, { recursive: true })));
  });

  it('has under 150 lines, and imports only notices/pipe', () => {
    expect(code.split('\n').length).to.be.below(150);
    expect(new Set(Array.from(code.matchAll(/\b(?:from|import) ?\(?'(.*?)'/g), ([, name]) => name))).to.eql(new Set(['notices/pipe']));
  });

  conformance(() => new TablePipe(), overlapping());
});
