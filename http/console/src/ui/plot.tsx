import type { Severity } from "../data/health.js";
import { type Point, windowMs } from "../data/time-series.js";
import { formatCompact, formatDuration } from "../format.js";

interface Props {
  points: readonly Point[];
  /** The unit, for the accessible label. */
  unit: string;
  severity?: Severity;
  /** The minimum upper bound of the y axis, so that noise is not magnified. */
  minAxisMax?: number;
  /** Renders at full size, with axis labels. */
  large?: boolean;
}

/** Returns the smallest number of the form 1, 2 or 5 times a power of ten that is at least `value` and 10. */
function roundUpAxisMax(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/** An area plot from zero, with the newest sample at the right edge. */
export function Plot({ points, unit, severity, minAxisMax = 0, large }: Props) {
  const endMs = points.at(-1)?.timeMs ?? 0;
  const spanMs = Math.min(Math.max(endMs - (points[0]?.timeMs ?? 0), 10_000), windowMs);
  const peak = Math.max(0, ...points.map((point) => point.value));
  const axisMax = roundUpAxisMax(Math.max(peak, minAxisMax));
  const xCoordinates = points.map(({ timeMs }) => (100 - (100 * (endMs - timeMs)) / spanMs).toFixed(2));
  const polylinePoints = points
    .map(({ value }, i) => `${xCoordinates[i] ?? ""},${(98 - (96 * value) / axisMax).toFixed(1)}`)
    .join(" ");
  const label = `At most ${formatCompact(peak)} ${unit} in the last ${formatDuration(spanMs)}`;
  const svg = (
    <svg class={`plot ${severity ?? ""}`} viewBox="0 0 100 100" preserveAspectRatio="none" role="img">
      <title>{label}</title>
      {large && <path d="M0 2H100M0 50H100M0 98H100" />}
      {points.length > 1 && <polygon points={`${xCoordinates[0] ?? ""},98 ${polylinePoints} 100,98`} />}
      <polyline points={polylinePoints} />
    </svg>
  );
  if (!large) return svg;
  return (
    <figure class="chart">
      <div class="scale" aria-hidden="true">
        <span>{formatCompact(axisMax)}</span>
        <span>{formatCompact(axisMax / 2)}</span>
        <span>0</span>
      </div>
      {svg}
      <figcaption aria-hidden="true">
        <span>{formatDuration(spanMs)} ago</span>
        <span>now</span>
      </figcaption>
    </figure>
  );
}
