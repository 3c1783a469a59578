import { NoResponseError } from "./request-errors.js";
import { maxTimerDelayMs } from "./time.js";

/** Aborts one HTTP exchange when the caller's signal aborts or an idle timeout expires. */
export class Watchdog {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    readonly node: string,
    callerSignal: AbortSignal | undefined,
  ) {
    callerSignal?.throwIfAborted();
    this.signal = callerSignal ? AbortSignal.any([callerSignal, this.#controller.signal]) : this.#controller.signal;
  }

  /** Restarts the idle timeout. */
  arm(timeoutMs: number): void {
    this.disarm();
    this.#timer = setTimeout(
      () => this.#controller.abort(new NoResponseError(`no response from ${this.node} for ${timeoutMs} ms`)),
      Math.min(timeoutMs, maxTimerDelayMs),
    );
  }

  disarm(): void {
    clearTimeout(this.#timer);
  }

  /** Closes the connection. */
  abort(): void {
    this.disarm();
    this.#controller.abort();
  }
}
