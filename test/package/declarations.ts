import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseSync } from 'rolldown/utils';
import { ROOT } from '../support/programs.js';

export interface Member {
  name: string;
  owner: string;
  comment: string;
  node: any;
}

// The built declarations are what an editor reads. Where two have one name, the first is the public one.
const FILES = [
  /^lib\/api\//,
  /^lib\/(pipe\/errors|pipe\/facets|testing\/kit\/types|client\/queue-worker|client\/amqp-options)\./,
  /^(lib\/(dashboard|shovel|otel|nestjs)|pipes\/\w+)\/(options|index)\./,
];
const built = readdirSync(join(ROOT, 'dist'), { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.d.ts'));
const types: any[] = [];
const named = (name: string) => types.filter(({ id }) => id.name === name);
const comments = new Map<object, string>();

function* walk(node: any): Generator<any> {
  if (typeof node !== 'object' || !node) return;
  if (node.type) yield node;
  for (const child of Object.values(node)) yield* walk(child);
}

for (const file of FILES.flatMap((pattern) => built.filter((each) => pattern.test(each)))) {
  const source = readFileSync(join(ROOT, 'dist', file), 'utf8');
  const parsed = parseSync(file, source);
  for (const node of walk(parsed.program)) {
    if (/^(TSInterface|TSTypeAlias|Class)Declaration$/.test(node.type)) types.push(node);
    const doc = node.key && parsed.comments.findLast(({ end }) => end <= node.start);
    if (doc?.value.startsWith('*') && !source.slice(doc.end, node.start).trim()) comments.set(node, doc.value);
  }
}

const nameOf = (node: any): string => {
  const name = node.typeName ?? node.expression;
  return (name?.right ?? name?.property ?? name)?.name;
};

export function declared(name: string): any {
  const [node] = named(name);
  if (!node) throw new Error(`No declaration of ${name} in dist`);
  return node;
}

/** The strings of a union. */
export const literalsOf = (node: any): string[] => [...walk(node)].flatMap((each) => each.literal?.value ?? []);

/** The public members of a type, with those that it inherits. */
export function membersOf(node: any, owner: string = node?.id?.name ?? ''): Member[] {
  if (!node) return [];
  const body = node.body?.body ?? node.members;
  if (body) {
    const own = body
      .filter((each: any) => each.key?.type === 'Identifier' && !each.computed && each.kind !== 'constructor')
      .map((each: any) => ({ name: each.key.name, owner, comment: comments.get(each) ?? '', node: each }));
    return [...own, ...(node.extends ?? []).flatMap((base: any) => membersOf(base))];
  }
  if (nameOf(node) === 'Omit') {
    const [base, omitted] = node.typeArguments.params;
    return membersOf(base).filter(({ name }) => !literalsOf(omitted).includes(name));
  }
  if (node.types) return node.types.flatMap((each: any) => membersOf(each, owner));
  return node.typeAnnotation ? membersOf(node.typeAnnotation, owner) : membersOf(named(nameOf(node))[0]);
}

/** The members of a method's `options`, `…Opts`, `settings` or `middleware` parameters. */
export function optionsOf({ node }: Member): Member[] {
  const type = node.typeAnnotation?.typeAnnotation ?? {};
  // An indexed type, as in `Notices['ack']`, is another method.
  if (type.indexType) return optionsOf(membersOf(type.objectType).find(({ name }) => name === type.indexType.literal.value)!);
  const signatures = [node, nameOf(type) === 'OneShot' ? [] : named(nameOf(type)).filter((each) => membersOf(each).length === 0)];
  const parameters = [...walk(signatures)].filter((each) => /^(options|\w+Opts|settings|middleware)$/.test(each.label?.name ?? each.name));
  // `OneShot` and `Read` take their options as a third type argument.
  const given = [type.typeArguments?.params[2], ...parameters.map((each) => each.elementType ?? each.typeAnnotation)];
  const options = given.flatMap((each) => membersOf(each));
  return options.filter((option, index) => options.findIndex(({ name }) => name === option.name) === index);
}
