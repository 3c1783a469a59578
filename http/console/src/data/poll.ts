import { useEffect, useState } from "preact/hooks";
import { appEvents } from "./api.js";

export type Loader<T> = (signal: AbortSignal) => Promise<T>;

/** After a failure, `data` is the last successful result. */
export interface PollResult<T> {
  data?: T;
  error?: unknown;
}

/** The last result of each loader, so that a reopened page renders immediately. */
let resultCache = new WeakMap<Loader<unknown>, unknown>();

/** Call when the session ends, so that its data is never shown to the next session. */
export function clearResultCache(): void {
  resultCache = new WeakMap();
}

const intervalMs = 1000;
const maxDelayMs = 15_000;

/**
 * Polls `load` while the tab is visible, and immediately after a mutation by the console. `load` must keep its identity
 * between renders.
 */
export function usePoll<T>(load: Loader<T>): PollResult<T> {
  const [outcome, setOutcome] = useState<{ load: Loader<T>; error?: unknown }>();

  useEffect(() => {
    let timer: number | undefined;
    let controller: AbortController | undefined;
    let lastElapsedMs = Infinity;
    const stopPolling = () => {
      clearTimeout(timer);
      controller?.abort();
    };
    const poll = async ({ signal }: AbortController) => {
      const startMs = performance.now();
      let delayMs = intervalMs;
      try {
        resultCache.set(load, await load(signal));
        setOutcome({ load });
        // A slow request is polled less often, which bounds the console's load on a node. A single slow response after
        // a fast one indicates an election, not an expensive request, so the shorter of the last two is used.
        const elapsedMs = performance.now() - startMs;
        delayMs = Math.min(Math.max(intervalMs, 9 * Math.min(elapsedMs, lastElapsedMs)), maxDelayMs);
        lastElapsedMs = elapsedMs;
      } catch (error) {
        if (!signal.aborted) setOutcome({ load, error });
      }
      if (!signal.aborted && !document.hidden) timer = setTimeout(restartPolling, delayMs);
    };
    const restartPolling = () => {
      stopPolling();
      void poll((controller = new AbortController()));
    };
    restartPolling();
    appEvents.addEventListener("changed", restartPolling);
    document.addEventListener("visibilitychange", restartPolling);
    return () => {
      stopPolling();
      appEvents.removeEventListener("changed", restartPolling);
      document.removeEventListener("visibilitychange", restartPolling);
    };
  }, [load]);

  return { data: resultCache.get(load) as T | undefined, error: outcome?.load === load ? outcome.error : undefined };
}
