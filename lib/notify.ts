import { invalid, isRecord, NoticesError } from './pipe/index.js';

export type Methods = Readonly<Record<string, (...args: never[]) => unknown>>;

/** A Mongoose schema, known by its shape so that Mongoose is no dependency. */
function isSchema(target: object): target is { statics: object; methods: object } {
  const { instanceOfSchema, statics, methods } = target as Record<string, unknown>;
  return instanceOfSchema === true && isRecord(statics) && isRecord(methods);
}

/** Adds `methods` to the target: all of them, or on any obstacle none. */
export function notify<T extends object>(target: T, methods: Methods): T {
  if (Object(target) !== target) throw invalid('The target of notify', 'an object, a class or a Mongoose schema', target);
  const schema = isSchema(target);
  const prototype: unknown = typeof target === 'function' ? (target as { prototype?: unknown }).prototype : undefined;
  const homes = (schema ? [target.statics, target.methods] : prototype ? [target, prototype] : [target]) as Record<string, unknown>[];

  const additions = homes.flatMap((home) =>
    Object.entries(methods)
      .filter(([name, method]) => home[name] !== method)
      .map(([name, method]) => {
        if (name in home || (schema && name in ((target as { paths?: object }).paths ?? {}))) {
          throw new NoticesError(
            'INVALID_ARGUMENT',
            `The target already has ${name}, of its own or from another instance. Rename it, or notify a wrapper.`,
          );
        }
        if (!Object.isExtensible(home))
          throw new NoticesError('INVALID_ARGUMENT', 'The target is frozen or sealed. Notify it before freezing it.');
        return { home, name, method };
      }),
  );
  // Mongoose copies only the enumerable entries of these two tables; documents still do not show them.
  for (const { home, name, method } of additions)
    Object.defineProperty(home, name, { value: method, enumerable: schema, writable: true, configurable: true });
  return target;
}
