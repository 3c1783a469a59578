// Formats numbers, sizes and times for display.

const integerFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const formatInteger = (value: number): string => integerFormat.format(value);

export const formatCompact = (value: number): string => compactFormat.format(value < 10 ? value : Math.round(value));

export const formatCount = (value: number, noun: string): string =>
  `${formatInteger(value)} ${noun}${value === 1 ? "" : "s"}`;

export function formatBytes(value: number): string {
  const exponent = Math.min(Math.floor(Math.log2(value || 1) / 10), 4);
  return exponent === 0 ? `${value} B` : `${(value / 1024 ** exponent).toFixed(1)} ${"KMGT".charAt(exponent - 1)}iB`;
}

const durationUnits = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
] as const;

export function formatDuration(ms: number): string {
  const unit = durationUnits.find(([, unitMs]) => ms >= 2 * unitMs);
  if (unit) return `${Math.round(ms / unit[1])} ${unit[0]}`;
  return ms >= 1000 ? `${Math.round(ms / 1000)} s` : `${Math.round(ms)} ms`;
}

export function formatTimeAgo(ms: number | null, nowMs: number): string {
  if (ms === null) return "never";
  return nowMs - ms < 2000 ? "just now" : `${formatDuration(nowMs - ms)} ago`;
}

/** Formats local time as `2027-01-04 13:05:09.123`. */
export function formatDateTime(ms: number): string {
  const shifted = new Date(ms - new Date(ms).getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 23).replace("T", " ");
}

/** Returns a shell-safe reference for a copyable command: `name`, or `id` if `name` would need quoting. */
export const formatShellName = ({ id, name }: { id: string; name: string }): string =>
  /^\w[\w.:-]*$/.test(name) ? name : id;
