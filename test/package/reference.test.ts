import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { ROOT } from '../support/programs.js';
import { declared, literalsOf, membersOf, optionsOf, type Member } from './declarations.js';

const folder = join(ROOT, 'docs/reference');
const page = (name: string) => readFileSync(join(folder, name), 'utf8');
// The page about other libraries has their names, which are no evidence for ours.
const pages = readdirSync(folder).filter((name) => name !== 'other-libraries.md');
// A section runs from a heading of level 1 or 2 to the next, so it includes its subsections. Examples do not count.
const sections = pages.flatMap((name) =>
  page(name)
    .replace(/```[^]*?```/g, '')
    .split(/^(?=##? )/m),
);
const code = (text: string) => (text.match(/`[^`\n]+`/g) ?? []).join(' ');
const lacking = (text: string, names: string[]) => names.filter((name) => !new RegExp(`(?<![\\w-])${name}(?![\\w-])`).test(code(text)));
const namesOf = (members: Member[]) => members.map(({ name }) => name);
const members = (type: string) => membersOf(declared(type));

/** The rule for options: one section must show the call, as `name(` if any does, and have all of its options in code spans. */
function lackingBeside(call: string, options: Member[], within = sections) {
  const matching = (pattern: string) => within.filter((section) => new RegExp(pattern).test(code(section)));
  const shown = matching(`\\b${call}\\(`);
  const gaps = (shown.length ? shown : matching(`\`${call}\``)).map((section) => lacking(section, namesOf(options)));
  return (gaps.toSorted((a, b) => a.length - b.length)[0] ?? namesOf(options)).map((name) => `${call}: ${name}`);
}

const OBJECTS = [
  'Notices',
  'Notifier',
  'Message',
  'DeadLetter',
  'Worker',
  'Shovel',
  'TestNotices',
  'QueueWorker',
  'MemoryPipe',
  'NoticesModule',
];
const FACTORIES = {
  createNotices: 'NoticesOptions',
  createTestNotices: 'TestNoticesOptions',
  createDashboard: 'DashboardOptions',
  telemetry: 'TelemetryOptions',
  shovel: 'ShovelOptions',
  MemoryPipe: 'MemoryPipeOptions',
  RedisPipe: 'RedisPipeOptions',
  PostgresPipe: 'PostgresPipeOptions',
  RabbitMQPipe: 'RabbitMQOptions',
  SqsPipe: 'SqsPipeOptions',
};
// Every pipe has these for the library's own use.
const isPipeContract = ({ owner, name }: Member) => owner === 'MemoryPipe' && ['traits', 'local', 'open'].includes(name);
const methods = OBJECTS.flatMap(members).filter((member) => !isPipeContract(member));
// pg's options are passed straight on, and are described as a group.
const optionsIn = (type: string) => members(type).filter(({ owner }) => owner !== 'PoolOptions');
// These calls take the options of another, which need not be listed again.
const INHERITS: Record<string, string> = { createTestNotices: 'NoticesOptions', forRoot: 'NoticesOptions', sendMessage: 'QueueOptions' };
const notInherited = (call: string, options: Member[]) =>
  options.filter(({ node }) => !INHERITS[call] || !members(INHERITS[call]).some((other) => other.node === node));

async function commandsUnder(path: string[]): Promise<{ command: string; flags: string[] }[]> {
  const { stdout } = await promisify(execFile)(process.execPath, [join(ROOT, 'dist/lib/cli/main.js'), ...path, '--help']);
  const listed = (heading: string) => stdout.split('\n\n').find((part) => part.startsWith(heading)) ?? '';
  const flags = [...listed('Options:').matchAll(/^ {2}(?:-\w, )?(--[\w-]+)/gm)].map((match) => match[1]!);
  const found = [{ command: path.join(' '), flags }];
  for (const [, name] of listed('Commands:').matchAll(/^ {2}(?!help\b)([\w-]+)/gm)) found.push(...(await commandsUnder([...path, name!])));
  return found;
}

describe('the reference', () => {
  const all = sections.join('\n');

  it('has every export', async () => {
    const load = (file: string) => import(pathToFileURL(join(ROOT, file)).href);
    const { pipe: _forPipeAuthors, ...entries } = (await load('scripts/entries.js')).entries;
    const modules = await Promise.all(Object.values<string>(entries).map(load));
    const names = modules.flatMap((module) => Object.keys(module)).filter((name) => name !== 'default');
    expect(names).to.include('createNotices');
    expect(lacking(all, names)).to.eql([]);
  });

  it('has every member', () => {
    expect(lacking(all, namesOf(methods))).to.eql([]);
  });

  it('has every error code and event, under its heading', () => {
    const under = (heading: string) =>
      page('instance.md')
        .split(/^## /m)
        .find((section) => section.startsWith(heading))!;
    expect(lacking(under('Errors'), literalsOf(declared('ErrorCode')))).to.eql([]);
    expect(lacking(under('Events'), namesOf(members('Events')))).to.eql([]);
  });

  it('has the options of each method beside it', () => {
    // Each method of the mixin takes the arguments of the instance's.
    const calls = methods.filter(({ owner }) => owner !== 'Notifier');
    expect(namesOf(calls.flatMap(optionsOf))).to.include.members(['dedupeMs', 'maxBytes', 'keyRate', 'forMs', 'undo', 'everyMs', 'hear']);
    // A QueueWorker's `listen` is not the instance's.
    const within = ({ owner }: Member) => (owner === 'QueueWorker' ? sections.filter((section) => section.includes(owner)) : sections);
    const gaps = calls.flatMap((method) => lackingBeside(method.name, notInherited(method.name, optionsOf(method)), within(method)));
    expect(gaps).to.eql([]);
  });

  it('has the options of each pipe and extension beside it', () => {
    expect(Object.entries(FACTORIES).flatMap(([call, type]) => lackingBeside(call, notInherited(call, optionsIn(type))))).to.eql([]);
  });

  it('has every command, with its flags in its row or under its own heading', async () => {
    const [common, ...parts] = page('cli.md').split(/^## /m);
    const rows = parts.flatMap((part) => part.split('\n')).filter((line) => line.startsWith('| `'));
    const commands = await commandsUnder([]);
    expect(commands.find(({ command }) => command === 'dead redrive')?.flags).to.include('--group');
    const gaps = commands.flatMap(({ command, flags }) => {
      const inRows = rows.filter((row) => new RegExp(`\`${command}[ \`]`).test(row.split('|')[1]!));
      const own = command ? [...inRows, ...parts.filter((part) => part.startsWith(command))] : [common!];
      const prose = parts.filter((part) => own.some((text) => part.includes(text))).map((part) => part.replace(/^\|.*/gm, ''));
      const missing = own.length ? lacking([common, ...own, ...prose].join('\n'), flags) : ['the command'];
      return missing.map((name) => `notices ${command}: ${name}`);
    });
    expect(gaps).to.eql([]);
  }).timeout(120_000);
});

describe('the declarations', () => {
  it('have a doc comment on every member and option', () => {
    const options = [...methods.flatMap(optionsOf), ...[...Object.values(FACTORIES), 'Child'].flatMap(optionsIn)];
    const nested = options.flatMap(({ node }) => membersOf(node.typeAnnotation)).filter(({ owner }) => /^$|Options$|^Rate$/.test(owner));
    const bare = [...methods, ...options, ...nested].filter(({ comment }) => !comment);
    expect(bare.map(({ owner, name }) => `${owner}.${name}`)).to.eql([]);
  });
});
