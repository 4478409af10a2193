declare const mistake: unique symbol;

/** No value has this type. A wrong argument is asked to have it, so that the compiler's error shows `Reason`. */
export interface Mistake<Reason extends string> {
  readonly [mistake]: Reason;
}
