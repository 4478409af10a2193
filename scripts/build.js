// Writes the JavaScript in dist; tsc adds the declarations.
import { readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const common = { bundle: true, format: 'esm', target: 'es2023', logLevel: 'warning' };
const { exports, bin, browser } = JSON.parse(readFileSync('package.json', 'utf8'));
const targets = [exports, bin, browser, Object.keys(browser)].flatMap(function paths(value) {
  return typeof value === 'string' ? value : Object.values(value).flatMap(paths);
});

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
  // The `browser` field swaps drivers.js, so it stays a file of its own, beside the chunks that import it.
  chunkNames: 'lib/[name]-[hash]',
  plugins: [{ name: 'drivers', setup: (bundler) => bundler.onResolve({ filter: /^\.\/drivers\.js$/ }, () => ({ external: true })) }],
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
