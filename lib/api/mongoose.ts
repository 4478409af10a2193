// Mongoose is no dependency. Where it is missing, or its Schema has fewer type parameters, the names below become `any`.
// The directives are doc comments, since only those reach the declaration files, and each covers one line.
/** @ts-ignore */
import type { Schema } from 'mongoose';

/** Known by its shape. */
export type AnySchema = { statics: object; methods: object; paths: object };

/** @ts-ignore */
type Mongoose9<T, N> =
  T extends Schema<
    infer Raw,
    infer Model,
    infer Methods,
    infer Helpers,
    infer Virtuals,
    infer Statics,
    infer Options,
    infer Doc,
    infer Hydrated,
    infer Definition,
    infer Lean
  >
    ? Schema<Raw, Model & N, Methods & N, Helpers, Virtuals, Statics & N, Options, Doc, Hydrated & N, Definition, Lean>
    : T;

/** @ts-ignore */
type Mongoose8<T, N> =
  T extends Schema<
    infer Raw,
    infer Model,
    infer Methods,
    infer Helpers,
    infer Virtuals,
    infer Statics,
    infer Options,
    infer Doc,
    infer Hydrated
  >
    ? Schema<Raw, Model, Methods & N, Helpers, Virtuals, Statics & N, Options, Doc, Hydrated & N>
    : T;

// The brackets stop an unresolved name from making the whole condition `any`.
type UnlessAny<T, Otherwise> = [unknown] extends [T] ? Otherwise : T;

/** The schema `T`, whose models and documents also have the methods `N`. */
export type SchemaWith<T, N> = UnlessAny<Mongoose9<T, N>, UnlessAny<Mongoose8<T, N>, T>>;
