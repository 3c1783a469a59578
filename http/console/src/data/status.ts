// Loads publications and slots, and adds their derived state and recent samples.

import { type Cluster, isPlaitError, type Publication, type Slot } from "@plaitlog/plait";
import { getServerTimeMs, plait } from "./api.js";
import { behindThresholdMs, classifySlot, type SlotState, slotStateOrder } from "./health.js";
import { type Point, TimeSeriesStore } from "./time-series.js";

export interface SlotRow {
  slot: Slot;
  publication: Publication;
  state: SlotState;
  lagSamples: readonly Point[];
  /** The lag in records that still counts as up to date, at the publication's recent write rate. */
  lagTolerance: number;
}

export interface PublicationStatus {
  publication: Publication;
  /** Samples of the publication's `event_count`. */
  recordCountSamples: readonly Point[];
  slots: SlotRow[];
}

const lagSeries = new TimeSeriesStore();
const cursorSeries = new TimeSeriesStore();
const recordCountSeries = new TimeSeriesStore();

function computeSlotState(slot: Slot, publication: Publication, nowMs: number): SlotState {
  // Delivery advances an auto slot without a timestamp, so the time of its last advance comes from the samples.
  const getUnchangedSinceMs = () => {
    const previous = cursorSeries.addSample(slot.id, nowMs, slot.cursor_hlc).at(-2);
    return previous?.value === slot.cursor_hlc ? previous.timeMs : nowMs;
  };
  const lastAdvanceMs = slot.ack === "explicit" ? (slot.last_ack_ms ?? slot.created_at_ms) : getUnchangedSinceMs();
  return classifySlot(slot, publication.enabled, nowMs - lastAdvanceMs);
}

function buildPublicationStatus(publication: Publication, slots: Slot[]): PublicationStatus {
  const nowMs = getServerTimeMs();
  const recordCountSamples = recordCountSeries.addSample(publication.id, nowMs, publication.event_count);
  const [first = { timeMs: nowMs, value: 0 }] = recordCountSamples;
  const lagTolerance =
    ((publication.event_count - first.value) * behindThresholdMs) / Math.max(nowMs - first.timeMs, 1000);
  const rows = slots.map((slot) => {
    const lagSamples = lagSeries.addSample(slot.id, nowMs, slot.lag_records);
    return { slot, publication, state: computeSlotState(slot, publication, nowMs), lagSamples, lagTolerance };
  });
  return { publication, recordCountSamples, slots: rows };
}

export const nameCollator = new Intl.Collator(undefined, { numeric: true });

/** Sorts by state, then by the lag's order of magnitude, so that the order is stable between refreshes. */
export function sortBySeverity(rows: readonly SlotRow[]): SlotRow[] {
  const countLagDigits = ({ slot, state }: SlotRow) => (state === "current" ? 0 : String(slot.lag_records).length);
  const ranked = rows.map((row) => ({ row, rank: slotStateOrder.indexOf(row.state) * 100 - countLagDigits(row) }));
  return ranked
    .sort((a, b) => a.rank - b.rank || nameCollator.compare(a.row.slot.name, b.row.slot.name))
    .map(({ row }) => row);
}

export async function loadPublications(signal: AbortSignal): Promise<PublicationStatus[]> {
  const [publications, slots] = await Promise.all([plait.publications.list({ signal }), plait.slots.list({ signal })]);
  const slotsByPublication = Map.groupBy(slots, (slot) => slot.publication_id);
  publications.sort((a, b) => nameCollator.compare(a.name, b.name));
  return publications.map((publication) =>
    buildPublicationStatus(publication, slotsByPublication.get(publication.id) ?? []),
  );
}

export async function loadPublication(id: string, signal: AbortSignal): Promise<PublicationStatus> {
  const slots = plait.slots.list({ publication: id, signal }).catch((error: unknown) => {
    // A key with only watch may get the publication, but not list its slots.
    if (isPlaitError(error, "forbidden")) return [];
    throw error;
  });
  return buildPublicationStatus(...(await Promise.all([plait.publications.get(id, { signal }), slots])));
}

/** Loads the publication with only the slot `id`. */
export async function loadSlot(publication: string, id: string, signal: AbortSignal): Promise<PublicationStatus> {
  const slots = plait.slots.get(publication, id, { signal }).then((slot) => [slot]);
  return buildPublicationStatus(...(await Promise.all([plait.publications.get(publication, { signal }), slots])));
}

export const loadCluster = (signal: AbortSignal): Promise<Cluster> => plait.cluster.get({ signal });
