// The types' copy of what lib/message/normalizer.ts does to a value.

type Kept = string | number | boolean | bigint | null | undefined | void | Date | RegExp | Uint8Array;
type Data = Kept | readonly Data[] | ReadonlySet<Data> | ReadonlyMap<Data, Data> | { readonly [key: string]: Data };
type Method = (...args: never) => unknown;
type HasToJSON<Json = unknown> = { toJSON(...args: never): Json };

/** What the default codec gives back for a `T`: a class's public fields with no methods, or what its `toJSON` returns. */
export type Plain<T> = PlainAt<T, []>;

// The compiler expands a tuple at once, and one may contain itself. So `Depth` counts tuples within tuples, up to a limit.
type PlainAt<T, Depth extends 0[]> = unknown extends T
  ? T
  : T extends Data
    ? T
    : Depth['length'] extends 8
      ? T
      : T extends HasToJSON<infer Json>
        ? PlainJson<Json, Depth>
        : PlainParts<T, Depth>;

// `toJSON` may return `this`.
type PlainJson<T, Depth extends 0[]> = unknown extends T ? T : T extends Data ? T : PlainParts<T, Depth>;

type PlainParts<T, Depth extends 0[]> =
  T extends ReadonlyMap<infer Key, infer Value>
    ? Map<Plain<Key>, Plain<Value>>
    : T extends ReadonlySet<infer Item>
      ? Set<Plain<Item>>
      : T extends readonly (infer Item)[]
        ? Item[] extends T
          ? Plain<Item>[]
          : { [I in keyof T]: PlainAt<T[I], [...Depth, 0]> }
        : T extends Method | symbol
          ? never
          : PlainData<T>;

type FieldName<K, Value> = K extends symbol ? never : [Value] extends [never] ? K : Value extends Method ? never : K;

/** The public fields of a `T`. */
export type PlainData<T> = { [K in keyof T as FieldName<K, NonNullable<T[K]>>]: Plain<T[K]> };
