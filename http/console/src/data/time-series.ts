// The server keeps no history of its metrics, so plots show the samples that this tab has collected.

export interface Point {
  timeMs: number;
  value: number;
}

export const windowMs = 5 * 60_000;

/** The recent samples of one metric, by id. */
export class TimeSeriesStore {
  readonly #series = new Map<string, Point[]>();
  #lastEvictionMs = 0;

  /** Appends a sample. Returns the series of `id` itself, not a copy, oldest first. */
  addSample(id: string, timeMs: number, value: number): readonly Point[] {
    if (timeMs - this.#lastEvictionMs > windowMs) this.#evictExpired(timeMs);
    const points = this.#series.get(id) ?? [];
    this.#series.set(id, points);
    // Most series are constant most of the time, and a constant range needs only its two endpoints.
    if (points.at(-1)?.value === value && points.at(-2)?.value === value) points.pop();
    points.push({ timeMs, value });
    while ((points[1]?.timeMs ?? timeMs) < timeMs - windowMs) points.shift();
    return points;
  }

  #evictExpired(timeMs: number): void {
    this.#lastEvictionMs = timeMs;
    for (const [id, points] of this.#series) {
      if ((points.at(-1)?.timeMs ?? 0) < timeMs - windowMs) this.#series.delete(id);
    }
  }
}

/** Converts samples of a counter to its rate per second. */
export function computeRates(counts: readonly Point[]): Point[] {
  return counts.flatMap(({ timeMs, value }, i) => {
    const previous = counts[i - 1];
    if (!previous || timeMs <= previous.timeMs) return [];
    const rate = (Math.max(0, value - previous.value) * 1000) / (timeMs - previous.timeMs);
    return [previous.timeMs, timeMs].map((boundaryMs) => ({ timeMs: boundaryMs, value: rate }));
  });
}
