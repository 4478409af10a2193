// The types' copy of what lib/message/normalizer.ts does to a value.

type Kept = string | number | boolean | bigint | null | undefined | void | Date | RegExp | Uint8Array;
type Data = Kept | readonly Data[] | ReadonlySet<Data> | ReadonlyMap<Data, Data> | { readonly [key: string]: Data };
type Method = (...args: never) => unknown;
type HasToJSON<Json = unknown> = { toJSON(...args: never): Json };

/** What the default codec gives back for a `T`: a class's public fields with no methods, or what its `toJSON` returns. */
export type Plain<T> = unknown extends T ? T : T extends Data ? T : T extends HasToJSON<infer Json> ? PlainJson<Json> : PlainParts<T>;

// `toJSON` may return `this`.
type PlainJson<T> = unknown extends T ? T : T extends Data ? T : PlainParts<T>;

type PlainParts<T> =
  T extends ReadonlyMap<infer Key, infer Value>
    ? Map<Plain<Key>, Plain<Value>>
    : T extends ReadonlySet<infer Item>
      ? Set<Plain<Item>>
      : T extends readonly (infer Item)[]
        ? // The compiler expands a mapped array at once, so only tuples are mapped: an array may contain itself.
          Item[] extends T
          ? Plain<Item>[]
          : { [I in keyof T]: Plain<T[I]> }
        : T extends Method | symbol
          ? never
          : PlainData<T>;

type FieldName<K, Value> = K extends symbol ? never : [Value] extends [never] ? K : Value extends Method ? never : K;

/** The public fields of a `T`. */
export type PlainData<T> = { [K in keyof T as FieldName<K, NonNullable<T[K]>>]: Plain<T[K]> };
