import type { PlaitError } from "./errors.js";

/** A timer with a longer delay fires immediately. */
export const maxTimerDelayMs = 2 ** 31 - 1;

/** Resolves after `delayMs`, or rejects with the signal's reason. */
export function sleep(delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const onAbort = () => {
      clearTimeout(timer);
      reject(signal?.reason as Error);
    };
    const timer = setTimeout(
      () => {
        signal?.removeEventListener("abort", onAbort);
        resolve();
      },
      Math.min(delayMs, maxTimerDelayMs),
    );
    signal?.addEventListener("abort", onAbort, { once: true });
  });
}

/**
 * Returns the delay before retry `retryIndex` (zero-based). `Retry-After` applies to one node, so it is honoured only
 * after every node has been tried.
 */
export function computeBackoffMs(retryIndex: number, nodeCount: number, error: PlaitError): number {
  const jitteredMs = Math.min(50 * 2 ** retryIndex, 2000) * (0.5 + Math.random() / 2);
  return retryIndex + 1 < nodeCount ? jitteredMs : Math.max(jitteredMs, error.retryAfterMs ?? 0);
}
