import { NoticesError } from '../pipe/index.js';
import { richSize } from './size.js';

// Deeper than real data, and far from the end of any parser's stack.
export const MAX_DEPTH = 256;
// A value that counts as one byte here may take this many in the format for dates, maps and their like.
const MOST_RICH_GROWTH = 32;

export function pathOf(steps: readonly PropertyKey[]): string {
  const parts = steps.map((step) => {
    if (typeof step !== 'string') return `[${String(step)}]`;
    return /^[A-Za-z_$][\w$]*$/.test(step) ? `.${step}` : `[${JSON.stringify(step.slice(0, 60))}]`;
  });
  return `payload${parts.length > 20 ? `${parts.slice(0, 20).join('')}…` : parts.join('')}`;
}

/**
 * The fast check: counts values down from `budget`, and returns what is left, or a negative number
 * unless JSON alone carries `value` exactly. The budget also ends a cycle or a tree of shared branches.
 */
export function plainBudget(value: unknown, budget: number, depth = 0): number {
  if (typeof value === 'string') return budget - 1 - value.length;
  if (typeof value === 'number') return Number.isFinite(value) ? budget - 1 : -1;
  if (typeof value === 'boolean' || value === null) return budget - 1;
  if (typeof value !== 'object' || depth === MAX_DEPTH) return -1;
  let left = budget - 1;
  if (Array.isArray(value)) {
    if ('toJSON' in value) return -1;
    for (let index = 0; index < value.length && left >= 0; index++) left = plainBudget(value[index], left, depth + 1);
    return left;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype || 'toJSON' in value) return -1;
  for (const key in value) {
    const field = (value as Record<string, unknown>)[key];
    if (field !== undefined && (left = plainBudget(field, left - key.length, depth + 1)) < 0) break;
  }
  return left;
}

export const tagOf = (value: object): string => Object.prototype.toString.call(value).slice(8, -1);

export const isBytes = (value: unknown): value is Uint8Array => ArrayBuffer.isView(value) && tagOf(value) === 'Uint8Array';

export const isBuffer = (value: unknown): boolean => globalThis.Buffer?.isBuffer(value) === true;

/** A `Buffer` where there is one. It has memory of its own, so its `buffer` shows no other data. */
export function copyBytes(bytes: Uint8Array): Uint8Array {
  const copy = new Uint8Array(bytes);
  return globalThis.Buffer?.from(copy.buffer) ?? copy;
}

// Their state is hidden from their fields, so they would arrive as empty objects.
const OPAQUE =
  /^(Promise|Error|DOMException|Weak.*|.*(Iterator|Generator|Buffer|Stream|Array)|DataView|Blob|File|Symbol|Headers|URLSearchParams|FormData|Request|Response)$/;

/** For an instance with no public fields: whether its class has private fields, or methods that must work on some. */
function hidesState(value: object): boolean {
  const above = (object: object): object | null => Object.getPrototypeOf(object) as object | null;
  // The last prototype is `Object`'s, of whichever realm.
  for (let prototype = above(value); prototype && above(prototype); prototype = above(prototype)) {
    if (Reflect.ownKeys(prototype).some((name) => !/^(constructor$|notify[A-Z])/.test(String(name)))) return true;
    if (String(prototype.constructor).includes('#')) return true;
  }
  return false;
}

/** The full check: a copy made of what the serializers carry, or an error that names the path. */
export class PayloadNormalizer {
  /** Whether the copy needs more than JSON. */
  rich = false;
  /** What its bytes come back as. One `Buffer` decides for all, since a `Buffer` is also a `Uint8Array`. */
  bytes: 'Buffer' | 'Uint8Array' | undefined;
  readonly value: unknown;
  readonly #path: PropertyKey[] = [];
  readonly #parents: object[] = [];
  readonly #maxBytes: number;
  #bytes = 0;

  constructor(payload: unknown, maxBytes: number) {
    this.#maxBytes = maxBytes;
    this.value = this.#copy(payload);
    if (this.value === undefined) this.#refuse('is undefined; send null instead');
    // The serializer needs many times the memory of its output, so it must not be the one to find a payload too large.
    if (this.rich && this.#bytes * MOST_RICH_GROWTH > maxBytes && richSize(this.value, maxBytes) > maxBytes) this.#spend(Infinity);
  }

  #refuse(problem: string): never {
    const path = pathOf(this.#path);
    throw new NoticesError('INVALID_PAYLOAD', `${path} ${problem}.`, { path });
  }

  #spend(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= this.#maxBytes) return;
    throw new NoticesError(
      'TOO_LARGE',
      `The payload is over maxMessageBytes (${this.#maxBytes} bytes). Store it elsewhere and send a reference.`,
    );
  }

  #copy(value: unknown): unknown {
    this.#spend(typeof value === 'string' ? value.length + 1 : 1);
    if (typeof value === 'function' || typeof value === 'symbol') this.#refuse(`is a ${typeof value}, which cannot travel`);
    if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) this.rich = true;
    if (typeof value !== 'object' || value === null) return value;
    if (this.#parents.length === MAX_DEPTH) {
      // Looking for a cycle only here keeps the common case quick.
      const repeat = this.#parents.findIndex((parent, index) => this.#parents.indexOf(parent) < index);
      if (repeat < 0) this.#refuse(`is nested more than ${MAX_DEPTH} deep`);
      this.#path.length = Math.min(this.#path.length, repeat);
      this.#refuse('is circular: it contains itself');
    }
    this.#parents.push(value);
    const copy = this.#copyObject(value);
    this.#parents.pop();
    return copy;
  }

  #copyAt(step: PropertyKey, value: unknown): unknown {
    this.#path.push(step);
    const copy = this.#copy(value);
    this.#path.pop();
    return copy;
  }

  #copyObject(value: object): unknown {
    const tag = tagOf(value);
    const special = this.#copySpecial(tag, value);
    if (special) {
      this.rich = true;
      return special;
    }
    if ('toJSON' in value && typeof value.toJSON === 'function') {
      const json: unknown = value.toJSON();
      if (json !== value) return this.#copy(json);
    }
    if (Array.isArray(value)) {
      this.#spend(value.length);
      const items = Array.from(value, (item, index) => this.#copyAt(index, item));
      // JSON would turn a hole into null.
      if (items.includes(undefined)) this.rich = true;
      return items;
    }
    if (tag === 'String' || tag === 'Number' || tag === 'Boolean' || tag === 'BigInt') return this.#copy(value.valueOf());
    if (OPAQUE.test(tag)) this.#refuse(`is of type ${tag}, which cannot travel; send plain data taken from it`);
    const fields: Record<string, unknown> = {};
    const keys = Object.keys(value);
    if (keys.length === 0 && hidesState(value)) this.#refuse('has no public fields, so it would arrive as {}; give its class a toJSON()');
    for (const key of keys) {
      if (key === 'toJSON' && typeof (value as Record<string, unknown>)[key] === 'function') continue;
      const field = this.#copyAt(key, (value as Record<string, unknown>)[key]);
      if (field === undefined) continue;
      // With its quotes and colon.
      this.#spend(key.length + 3);
      if (key === '__proto__') Object.defineProperty(fields, key, { value: field, enumerable: true });
      else fields[key] = field;
    }
    return fields;
  }

  #copySpecial(tag: string, value: object): object | undefined {
    if (tag === 'Date' || tag === 'RegExp') return value;
    if (tag === 'Set') return new Set(Array.from(value as Set<unknown>, (item, index) => this.#copyAt(index, item)));
    if (tag === 'Map') {
      const entries = Array.from(value as Map<unknown, unknown>, ([key, item], index) => {
        const step = typeof key === 'string' ? key : index;
        return [this.#copyAt(step, key), this.#copyAt(step, item)] as const;
      });
      return new Map(entries);
    }
    if (!isBytes(value)) return undefined;
    this.#spend(value.length);
    if (this.bytes !== 'Buffer') this.bytes = isBuffer(value) ? 'Buffer' : 'Uint8Array';
    // Only the view: a Buffer shares its memory with unrelated data.
    return new Uint8Array(value);
  }
}
