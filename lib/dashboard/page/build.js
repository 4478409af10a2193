// Bundles the page into dist, so that preact and uPlot are needed only here.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const licence = (name) => `/*! ${name}\n${readFileSync(path(`../../../node_modules/${name}/LICENSE`), 'utf8')}*/`;

await build({
  entryPoints: [path('main.tsx')],
  outdir: path('../../../dist/lib/dashboard/assets'),
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  footer: { js: ['preact', 'uplot'].map(licence).join('\n') },
  logLevel: 'warning',
});
