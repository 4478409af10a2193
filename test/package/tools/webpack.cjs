// Bundles for Node with nothing but an entry, an output file and its format.
const { basename, dirname, resolve } = require('node:path');
const webpack = require('webpack');

const [entry, file] = process.argv.slice(2);
const isModule = file.endsWith('.mjs');
const config = {
  mode: 'production',
  target: 'node20',
  entry: resolve(entry),
  output: { path: dirname(file), filename: basename(file), module: isModule },
  experiments: { outputModule: isModule },
  // Only to save time.
  optimization: { minimize: false },
};
webpack(config, (error, stats) => {
  if (error || stats.hasErrors()) throw error ?? new Error(stats.toString('errors-only'));
});
