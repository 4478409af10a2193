import { Inject } from '@nestjs/common';
import type { WorkOptions } from '../index.js';
import { callable } from '../pipe/index.js';

/** The instance's injection token, for `inject` lists and for `overrideProvider` in tests. */
export const NOTICES = Symbol('notices');

export type Declared = { method: string | symbol } & (
  | { queue: string | readonly string[]; options: WorkOptions | undefined }
  | { pattern: string }
);

// By prototype and method name, so that another decorator may replace the method itself.
const declarations = new WeakMap<object, Declared[]>();

function declare(what: string, make: (method: string | symbol) => Declared): MethodDecorator {
  return (prototype, method, descriptor) => {
    callable(typeof prototype === 'function' ? 'a static method' : descriptor?.value, `What ${what} decorates`);
    declarations.set(prototype, [...(declarations.get(prototype) ?? []), make(method)]);
  };
}

/** Injects the instance. */
export const InjectNotices = (): PropertyDecorator & ParameterDecorator => Inject(NOTICES);

/** Makes a provider's method the handler of a queue. It gets the message. */
export const Work = (queue: string | readonly string[], options?: WorkOptions): MethodDecorator =>
  declare('@Work', (method) => ({ method, queue, options }));

/** Makes a provider's method a subscriber. It gets the payload and the notice. */
export const Subscribe = (pattern: string): MethodDecorator => declare('@Subscribe', (method) => ({ method, pattern }));

/** What an object's class and its base classes declare. A method that is decorated again loses what its base class said. */
export function declaredOn(object: object | null): Declared[] {
  if (!object) return [];
  const own = declarations.get(object) ?? [];
  const inherited = declaredOn(Object.getPrototypeOf(object) as object | null);
  return [...own, ...inherited.filter(({ method }) => !own.some((each) => each.method === method))];
}
