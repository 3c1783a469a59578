import { isPlaitError, type PlaitRecord, type Source } from "@plaitlog/plait";
import { useEffect, useState } from "preact/hooks";
import { plait } from "./api.js";

export interface TailState {
  /** Newest first. */
  records: PlaitRecord[];
  receivedCount: number;
  recordsPerSecond: number;
  isConnected: boolean;
  isCaughtUp: boolean;
  /** The error that ended the subscription. */
  error?: unknown;
}

export const tailLength = 50;

const renderIntervalMs = 200;
const lookBackMs = 5000;
const emptyTail: TailState = {
  records: [],
  receivedCount: 0,
  recordsPerSecond: 0,
  isConnected: false,
  isCaughtUp: false,
};

/** Returns `source` with a start shortly before its head, so that an idle source still shows its last records. */
async function resolveStartPosition(source: Source, signal: AbortSignal): Promise<Source> {
  try {
    const start = await (source.agent === undefined
      ? plait.publications.get(source.publication, { signal }).then(({ last_event_ms, event_count }): Source => {
          if (last_event_ms === null) return { ...source, from: "latest" };
          return { ...source, from: last_event_ms - (event_count <= tailLength ? 3_600_000 : lookBackMs) };
        })
      : plait.agents.get(source.agent, { signal }).then(({ seq }): Source => {
          return { ...source, afterSeq: Math.max(0, seq - tailLength) };
        }));
    await plait.historyPage({ ...start, limit: 1, signal });
    return start;
  } catch (error) {
    // An agent without records does not exist yet, and retention may have removed the last records.
    if (isPlaitError(error, "not_found") || isPlaitError(error, "cursor_expired")) return { ...source, from: "latest" };
    throw error;
  }
}

/**
 * Subscribes to `source` without a slot, so no cursor moves. Every record is counted, but only the newest are retained,
 * and the component renders every `renderIntervalMs` regardless of the record rate.
 */
export function useTail(source: Source): TailState {
  const [tail, setTail] = useState(emptyTail);

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    const state = { ...emptyTail };
    let recentRecords: PlaitRecord[] = [];
    let getIsConnected = () => false;

    const runSubscription = async () => {
      const onCheckpoint = ({ caught_up }: { caught_up: boolean }) => (state.isCaughtUp ||= caught_up);
      const start = await resolveStartPosition(source, signal);
      const subscription = plait.subscribe({ ...start, signal, onCheckpoint }, (record) => {
        state.receivedCount++;
        if (recentRecords.push(record) >= 2 * tailLength) recentRecords = recentRecords.slice(tailLength);
      });
      getIsConnected = () => subscription.connected;
      await subscription.done;
    };
    runSubscription().catch((error: unknown) => (state.error = error));

    const samples: { timeMs: number; receivedCount: number }[] = [];
    const timer = setInterval(() => {
      const sample = { timeMs: performance.now(), receivedCount: state.receivedCount };
      if (state.isCaughtUp && samples.push(sample) > 2000 / renderIntervalMs) samples.shift();
      const first = samples[0] ?? sample;
      const recordsPerSecond =
        ((sample.receivedCount - first.receivedCount) * 1000) / (sample.timeMs - first.timeMs || 1);
      setTail({
        ...state,
        recordsPerSecond,
        isConnected: getIsConnected(),
        records: recentRecords.slice(-tailLength).reverse(),
      });
    }, renderIntervalMs);

    return () => {
      controller.abort();
      clearInterval(timer);
      setTail(emptyTail);
    };
  }, [source]);

  return tail;
}
