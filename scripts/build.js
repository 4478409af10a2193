// Writes the JavaScript in dist; tsc adds the declarations.
import { readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const common = { bundle: true, format: 'esm', target: 'es2023', logLevel: 'warning' };
const { exports, bin, browser } = JSON.parse(readFileSync('package.json', 'utf8'));
const targets = [exports, bin, browser, Object.keys(browser)].flatMap(function paths(value) {
  return typeof value === 'string' ? value : Object.values(value).flatMap(paths);
});

// These stay files of their own. The `browser` field swaps drivers.js, and require.js takes all of index.js as
// one object, which inside a shared chunk would stop bundlers from dropping the exports that a page does not use.
const keptApart = ({ path, importer }) => (path === './drivers.js' || importer.endsWith('require.ts') ? { external: true } : undefined);

rmSync('dist', { recursive: true, force: true });

// A few files load in half the time that many do.
await build({
  ...common,
  entryPoints: targets.filter((path) => path.includes('dist/')).map((path) => path.replace('dist/', '').replace(/js$/, 'ts')),
  platform: 'neutral',
  packages: 'external',
  splitting: true,
  outdir: 'dist',
  outbase: '.',
  // Beside drivers.js, which they import.
  chunkNames: 'lib/[name]-[hash]',
  plugins: [{ name: 'apart', setup: (bundler) => bundler.onResolve({ filter: /^\.\// }, keptApart) }],
});

// The dashboard's page, so that preact and uPlot are needed only here.
const licence = (name) => `/*! ${name}\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}*/`;
await build({
  ...common,
  entryPoints: ['lib/dashboard/page/main.tsx'],
  outdir: 'dist/lib/dashboard/assets',
  minify: true,
  footer: { js: ['preact', 'uplot'].map(licence).join('\n') },
});
