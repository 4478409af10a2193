import { asNoticesError, type NoticesError } from '../pipe/index.js';

/** Work that others wait for, whose end can also be read without waiting. */
export class Latch {
  open = false;
  /** Why those behind the latch must not go on. */
  error: NoticesError | undefined;
  /** Never rejects. */
  readonly opened: Promise<void>;

  constructor(work: Promise<unknown>) {
    this.opened = work.then(
      () => void (this.open = true),
      (thrown: unknown) => {
        this.error = asNoticesError(thrown);
        this.open = true;
      },
    );
  }
}
