import { PlaitError } from "./errors.js";
import { maxTimerDelayMs } from "./time.js";

/** A counting semaphore that grants permits in FIFO order. */
export class Semaphore {
  #availablePermits: number;
  readonly #waiters = new Set<() => void>();
  // A Set iterator observes later additions, and this one is never exhausted.
  readonly #waiterIterator = this.#waiters.values();

  constructor(permitCount: number) {
    this.#availablePermits = permitCount;
  }

  /** Resolves with a permit, which the caller must `release`. Rejects with `overloaded` after `timeoutMs`. */
  async acquire(timeoutMs: number, signal: AbortSignal | undefined): Promise<void> {
    signal?.throwIfAborted();
    if (this.#availablePermits > 0) {
      this.#availablePermits--;
      return;
    }
    return new Promise((resolve, reject) => {
      const settle = (error?: Error) => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", onAbort);
        this.#waiters.delete(settle);
        if (error === undefined) resolve();
        else reject(error);
      };
      const onAbort = () => settle(signal?.reason as Error);
      const onTimeout = () => settle(new PlaitError("overloaded", `request not sent: queued for ${timeoutMs} ms`));
      const timer = setTimeout(onTimeout, Math.min(timeoutMs, maxTimerDelayMs));
      signal?.addEventListener("abort", onAbort);
      this.#waiters.add(settle);
    });
  }

  release(): void {
    if (this.#waiters.size === 0) this.#availablePermits++;
    else this.#waiterIterator.next().value?.();
  }
}
