/**
 * `{ ...base, ...more }`, for code that runs for every message. A spread that then adds a field gives each
 * object a hidden class of its own in V8, which costs about 2 µs and slows down all code that reads the object.
 */
export const merged = <A extends object, B extends object | undefined>(base: A, more: B): A & B => Object.assign({}, base, more);
