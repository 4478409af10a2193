import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../support/programs.js';

/** A folder of lib/ may import those listed here, and whatever they may import. */
const LAYERS: Record<string, string[]> = {
  async: [],
  pipe: ['async'],
  api: ['pipe'],
  message: ['api'],
  runtime: ['message'],
  send: ['runtime'],
  broadcast: ['send'],
  work: ['send'],
  admin: ['work'],
  store: ['runtime'],
  limits: ['store', 'work'],
  schedules: ['store'],
  tracking: ['store', 'work'],
  requests: ['tracking', 'broadcast'],
  flows: ['tracking'],
  history: ['flows'],
  inspection: ['admin', 'limits', 'schedules', 'tracking'],
  hooks: ['inspection', 'history', 'schedules', 'requests'],
  threads: ['work'],
  client: ['hooks', 'threads'],
  shovel: ['client'],
  intake: ['client'],
  testing: ['client'],
};
/** These are built as a user's own code could be. */
const TOOLS = ['cli', 'dashboard', 'otel', 'nestjs'];
const PUBLIC = ['lib/index.ts', 'lib/pipe/index.ts'];
const DRIVER = /^(ioredis|amqplib|pg|@aws-sdk\/.*)$/;

const below = (folder: string): string[] => [folder, ...LAYERS[folder]!.flatMap(below)];

/** Whether `file` may import `target`, which is a file or a package. */
function allowed(file: string, target: string): boolean {
  const [top, folder] = file.split('/') as [string, string];
  const [targetTop, targetFolder] = target.split('/') as [string, string];
  if (targetTop !== 'lib' && targetTop !== 'pipes') return top === 'pipes' || !DRIVER.test(target);
  if (top === targetTop && folder === targetFolder) return true;
  if (top === 'pipes') return target === 'lib/pipe/index.ts';
  if (file === 'lib/cli/migrate.ts' && target === 'pipes/postgres/migrations.ts') return true;
  if (file === 'lib/enable-features.ts' && targetFolder === 'memory') return true;
  if (folder === 'testing' && target === 'pipes/memory/index.ts') return true;
  if (targetTop === 'pipes') return folder === 'client' && target.endsWith('/index.ts');
  if (folder.endsWith('.ts')) return true;
  if (TOOLS.includes(folder)) return PUBLIC.includes(target) || (folder === 'cli' && ['dashboard', 'intake'].includes(targetFolder));
  return below(folder).includes(targetFolder) || (folder === 'testing' && PUBLIC.includes(target));
}

/** Every import counts, of types too. */
function importsOf(file: string): string[] {
  const found = readFileSync(join(ROOT, file), 'utf8').matchAll(/(?:\bfrom |\bimport ?\(?)'([^' ]+)'/g);
  return Array.from(found, ([, name]) => (name![0] === '.' ? posix.join(posix.dirname(file), name!).replace(/\.js$/, '.ts') : name!));
}

function cycleIn(graph: Map<string, string[]>): string[] | undefined {
  const clean = new Set<string>();
  const visit = (file: string, path: string[]): string[] | undefined => {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file];
    if (clean.has(file)) return undefined;
    for (const target of graph.get(file) ?? []) {
      const cycle = visit(target, [...path, file]);
      if (cycle) return cycle;
    }
    return void clean.add(file);
  };
  return [...graph.keys()].map((file) => visit(file, [])).find(Boolean);
}

describe('imports', () => {
  const files = ['lib', 'pipes'].flatMap((top) =>
    readdirSync(join(ROOT, top), { recursive: true, encoding: 'utf8' }).flatMap((name) =>
      /\.tsx?$/.test(name) ? posix.join(top, ...name.split(/[\\/]/)) : [],
    ),
  );
  const graph = new Map(files.map((file) => [file, importsOf(file)]));

  it('go one way, from each folder to those below it', () => {
    expect(graph.get('lib/client/client.ts')).to.include('lib/send/producer.ts');
    const wrong = [...graph].flatMap(([file, targets]) =>
      targets.flatMap((target) => (allowed(file, target) ? [] : `${file} -> ${target}`)),
    );
    expect(wrong).to.deep.equal([]);
  });

  it('form no cycle', () => expect(cycleIn(graph)?.join(' -> ')).to.equal(undefined));
});
