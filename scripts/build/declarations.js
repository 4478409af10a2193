import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { entries } from '../entries.js';
import { read, write } from './files.js';

/** The names of the types and values that a declaration file in dist/lib exports. */
function exportsOf(module) {
  const text = read(`dist/lib/${module}.d.ts`);
  const all = (pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
  return [
    ...all(/^export (?:declare )?(?:abstract )?(?:type|interface|class|function|const) (\w+)/gm),
    ...all(/^export (?:type )?\{(.*?)\}/gms).flatMap((list) => list.match(/\w+(?=\s*(,|$))/g) ?? []),
    ...all(/^export (?:type )?\* from '\.\/(.*)\.js'/gm).flatMap(exportsOf),
  ];
}

/** `require('notices')` is a function that carries every export. TypeScript can say so only with a function and a namespace. */
function callableDeclaration() {
  const names = [...new Set(exportsOf('index'))].filter((name) => name !== 'default').join(', ');
  const overloads = read('dist/lib/client/create-notices.d.ts').match(/(?<=^export declare function createNotices).*?\): .*?;$/gms);
  return [
    `import { ${names} } from '../lib/index.js';`,
    ...overloads.map((signature) => `declare function notices${signature}`),
    `declare namespace notices { export { ${names}, createNotices as default }; }`,
    'export = notices;',
  ];
}

/** Both formats point to one set of declarations, so a type is the same type under `import` and `require`. */
export async function writeDeclarations() {
  const [status] = await once(spawn(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' }), 'close');
  // The code is still written, so that tests can run while a type is wrong.
  if (status !== 0) process.exitCode = 1;

  for (const [name, source] of Object.entries(entries)) {
    const from = `from '../${source.replace(/ts$/, 'js')}';`;
    const all = `export * ${from}`;
    const isMain = name === 'index';
    write(`dist/entries/${name}.d.mts`, all, isMain ? `export { createNotices as default } ${from}` : '');
    write(`dist/entries/${name}.d.ts`, ...(isMain ? callableDeclaration() : [all]));
  }
}
