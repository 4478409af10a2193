import { asNoticesError, type NoticesError } from '../pipe/index.js';

/** Work that others wait for, whose end can also be read without waiting. */
export class Latch {
  open = false;
  /** Why those behind the latch must not go on. */
  error: NoticesError | undefined;
  /** Never rejects. */
  readonly opened: Promise<void>;
  /** For a short while, a send behind it holds up all later sends, not only those of its own name. */
  readonly holdsAll: boolean;

  constructor(work: Promise<unknown>, holdsAll = false) {
    this.holdsAll = holdsAll;
    this.opened = work.then(
      () => void (this.open = true),
      (thrown: unknown) => {
        this.error = asNoticesError(thrown);
        this.open = true;
      },
    );
  }
}
