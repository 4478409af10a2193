import { invalid, isRecord, NoticesError } from '../pipe/index.js';

type Method = (...args: never[]) => unknown;

export type Methods = Readonly<Record<string, Method>>;

/** What one instance adds to its targets. */
export interface Mixin {
  readonly methods: Methods;
  isClosed(): boolean;
}

/** The instance that a set of methods calls. */
interface Owner {
  mixin: Mixin;
}

const owners = new WeakMap<object, Owner>();
const schemaOwners = new WeakMap<object, Owner>();

/** A Mongoose schema, known by its shape so that Mongoose is no dependency. */
function isSchema(target: object): target is { statics: object; methods: object; paths?: object } {
  const { instanceOfSchema, statics, methods } = target as Record<string, unknown>;
  return instanceOfSchema === true && isRecord(statics) && isRecord(methods);
}

const refusal = (message: string): NoticesError => new NoticesError('INVALID_ARGUMENT', message);
const clash = (name: string): NoticesError => refusal(`The target already has ${name} of its own. Rename it, or notify a wrapper.`);

/** Whether `home` still needs this method of the mixin. Throws if it cannot take it. */
function needs(home: object, name: string, mixin: Mixin): boolean {
  if (name in home) {
    const current = owners.get((home as Record<string, object>)[name]!)?.mixin;
    if (current === mixin) return false;
    if (!current) throw clash(name);
    if (!current.isClosed())
      throw refusal(`The target already has ${name} from another instance. Close that instance first, and await its close().`);
  }
  if (!Object.isExtensible(home)) throw refusal('The target is frozen or sealed. Notify it before freezing it.');
  return true;
}

/** A model copies its schema's methods when it is made. These look up their instance on each call, so the copies move with the schema. */
function forwarding(owner: Owner, name: string): Method {
  return function (this: unknown, ...args) {
    return owner.mixin.methods[name]!.apply(this, args);
  };
}

/** Adds the mixin's methods to the target: all of them, or on any obstacle none. Those of a closed instance are replaced. */
export function notify<T extends object>(target: T, mixin: Mixin): T {
  if (Object(target) !== target) throw invalid('The target of notify', 'an object, a class or a Mongoose schema', target);
  const schema = isSchema(target);
  const prototype = typeof target === 'function' ? (target as { prototype?: object }).prototype : undefined;
  const homes = schema ? [target.statics, target.methods] : prototype ? [target, prototype] : [target];
  const names = Object.keys(mixin.methods);

  const field = schema && names.find((name) => name in (target.paths ?? {}));
  if (field) throw clash(field);
  const additions = homes.flatMap((home) => names.filter((name) => needs(home, name, mixin)).map((name) => ({ home, name })));

  const owner = schemaOwners.get(target) ?? { mixin };
  owner.mixin = mixin;
  if (schema) schemaOwners.set(target, owner);
  for (const { home, name } of additions) {
    const value = schema ? forwarding(owner, name) : mixin.methods[name]!;
    owners.set(value, owner);
    // Mongoose copies only the enumerable entries of its two tables; documents still do not show them.
    Object.defineProperty(home, name, { value, enumerable: schema, writable: true, configurable: true });
  }
  return target;
}
