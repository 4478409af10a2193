// Writes dist/. Node gets one copy of the code, in CommonJS, which Jest can load too. `import` reaches it through
// thin wrappers, so a process that both imports and requires the package has one of each class and table.
import { rmSync } from 'node:fs';
import { buildForBrowsers, buildForNode, buildPage } from './build/code.js';
import { writeDeclarations } from './build/declarations.js';

rmSync('dist', { recursive: true, force: true });

async function writeCode() {
  await buildPage();
  await buildForNode(await buildForBrowsers());
}

await Promise.all([writeCode(), writeDeclarations()]);
