import { encodePosition, encodeSelect } from "./encode.js";
import { PlaitError } from "./errors.js";
import type { Position, Select } from "./types.js";
import { buildPath, type Query } from "./url.js";

/** The publication, slot or strand to read, and the start position. */
export type Source = (
  | {
      /** A publication's name or id. */
      publication: string;
      /** A slot's name or id. The server then stores the cursor. */
      slot?: string;
      agent?: never;
      afterSeq?: never;
    }
  | {
      agent: string;
      /** Start after this seq. Cannot be combined with `from`. */
      afterSeq?: number;
      publication?: never;
      slot?: never;
    }
) & {
  /** Start after this position. Default: `"earliest"`. On a slot it applies only when the slot is created. */
  from?: Position;
  select?: Select;
  /**
   * Omits the stored records that have been replaced, which leaves each key's last record or tombstone. A subscription
   * has the whole state once it has caught up, and receives every record from then on.
   */
  compact?: boolean;
  /** The view that `from` was saved under. If the current view differs, the error is `view_changed`. */
  view?: string;
};

/** Validates `source`, and returns the path prefix of its `/records` and `/stream` routes. */
export function buildSourcePath(source: Source): string {
  // Plain JavaScript callers are not type-checked, so the union is also checked at run time.
  const { publication, slot, agent, afterSeq, from } = source as Partial<Record<keyof Source, unknown>>;
  const isValid =
    agent === undefined
      ? publication !== undefined && afterSeq === undefined
      : publication === undefined && slot === undefined && (afterSeq === undefined || from === undefined);
  if (!isValid) {
    throw new PlaitError(
      "invalid_value",
      "set either publication (and optionally slot), or agent (with from or afterSeq)",
    );
  }
  return source.agent === undefined
    ? buildPath`/v1/publications/${source.publication}`
    : buildPath`/v1/agents/${source.agent}`;
}

export function buildSourceQuery({ slot, from = "earliest", afterSeq, select, view, compact }: Source): Query {
  const common = { view, compact: compact ? "true" : undefined };
  if (slot !== undefined) return { slot, ...common };
  const start = afterSeq === undefined ? { after_hlc: encodePosition(from) } : { after_seq: afterSeq };
  return { ...start, select: encodeSelect(select), ...common };
}

/** Returns a copy of `source` that starts after `cursor`, under `view`. */
export function resumeAfter(source: Source, cursor: Position, view: string | undefined): Source {
  return { ...source, afterSeq: undefined, from: cursor, view };
}
