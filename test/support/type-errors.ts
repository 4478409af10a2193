import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT, startNode } from './programs.js';

const MISTAKES = 'test/core/types/mistakes.ts';
// An error that several overloads share starts with two lines about them.
const FIRST_LINES = 3;

/** Compiles a project. Each marked line of mistakes.ts must fail in the marked words, and nothing else may fail. */
export async function expectTypeErrors(compiler: string, project: string): Promise<void> {
  const { stdout, stderr } = await startNode([compiler, '-p', project, '--pretty', 'false'], { cwd: ROOT }).ended;
  expect(stderr).to.equal('');
  const errors = stdout.split(/^(?=\S)/m).filter(Boolean);
  const marks = readFileSync(join(ROOT, MISTAKES), 'utf8')
    .split('\n')
    .map((line, index) => ({ at: `${MISTAKES}(${index + 2},`, words: /^ *\/\/ says: (.+)/.exec(line)?.[1] }))
    .filter(({ words }) => words);
  expect(marks).to.have.length.above(0);

  const problems = errors.filter((error) => !marks.some(({ at }) => error.startsWith(at)));
  for (const { at, words } of marks) {
    const error = errors.find((each) => each.startsWith(at)) ?? 'it compiles';
    if (!error.split('\n', FIRST_LINES).join('\n').includes(words!)) problems.push(`${at}…) should say ${words}, but: ${error}`);
  }
  expect(problems, problems.join('\n')).to.have.length(0);
}
