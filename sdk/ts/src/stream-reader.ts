import type { EventSourceMessage } from "eventsource-parser";
import { isPlaitError, isTransient, PlaitError } from "./errors.js";
import { readPage } from "./history.js";
import { createBadResponseError } from "./json.js";
import type { Lease } from "./lease.js";
import type { EventQueue, QueueItem } from "./queue.js";
import { decodeRecords, type StreamIds } from "./record.js";
import { explainOldServer, mayHaveExecuted, NoResponseError } from "./request-errors.js";
import { buildSourcePath, buildSourceQuery, resumeAfter, type Source } from "./source.js";
import { parseClosedEvent, parsePosition, readEventBatches, type ReadyEvent } from "./sse.js";
import { computeBackoffMs, sleep } from "./time.js";
import type { Transport } from "./transport.js";
import type { Checkpoint } from "./types.js";
import type { Watchdog } from "./watchdog.js";

/** Approximates the size of a record beside its payload. */
const recordOverhead = 320;

/** Reads a source's event stream into a queue, and reconnects without gaps or duplicates. */
export class StreamReader {
  /** The view sent with every request, once it is known. */
  view: string | undefined;
  /** True from a stream's `ready` until its end. */
  isConnected = false;
  /** The cursor of the last item queued. */
  #position: number | undefined;
  #seekCount: number | undefined;
  #streamIds: StreamIds = {};
  #failureCount = 0;
  #idleTimeoutMs = 0;
  #hasCaughtUp = false;

  constructor(
    private readonly transport: Transport,
    private readonly source: Source,
    private readonly lease: Lease | undefined,
    private readonly queue: EventQueue,
    private readonly signal: AbortSignal,
  ) {
    this.view = source.view;
  }

  /** Runs until `signal` aborts or an error is permanent, and throws the reason. */
  async run(onRetry?: (error: PlaitError) => void): Promise<never> {
    for (;;) {
      try {
        await this.#connect();
      } catch (error) {
        if (isPlaitError(error, "superseded") && this.lease?.checkSelfSuperseded()) continue;
        if (!isPlaitError(error) || !isTransient(error)) throw error;
        onRetry?.(error);
        await sleep(computeBackoffMs(this.#failureCount++, this.transport.nodes.length, error), this.signal);
      }
    }
  }

  async #connect(): Promise<void> {
    const { transport, lease, signal } = this;
    const source = lease ? await lease.prepareSlot(signal) : this.source;
    // A reconnect keeps the first view: under a later one, an added agent's records would be dropped as duplicates.
    this.view ??=
      source.view ??
      (await readPage(transport, { ...resumeAfter(source, "latest", undefined), limit: 1, signal })).view;
    const { view } = this;
    const resumeSource = this.#position === undefined ? { ...source, view } : resumeAfter(source, this.#position, view);
    const headers = { Accept: "text/event-stream" };
    const request = {
      path: `${buildSourcePath(source)}/stream`,
      query: {
        ...buildSourceQuery({ ...resumeSource, compact: this.source.compact && !this.#hasCaughtUp }),
        format: "batch",
      },
      headers,
      signal,
    };
    lease?.recordRequest();
    try {
      await transport.sendAttempt(request, (response, watchdog) => this.#readEvents(response, watchdog));
    } catch (error) {
      if (!this.isConnected && isPlaitError(error) && mayHaveExecuted(error)) lease?.recordAbandonedRequest();
      throw explainOldServer(error);
    } finally {
      this.isConnected = false;
    }
  }

  async #readEvents(response: Response, watchdog: Watchdog): Promise<never> {
    for await (const events of readEventBatches(response)) {
      for (const event of events)
        for (const item of this.#convertEvent(event)) {
          if (this.queue.isFull) {
            // Time spent in backpressure does not count toward the idle timeout.
            watchdog.disarm();
            await this.queue.waitForCapacity();
          }
          this.queue.push(item);
          this.#position = item.cursor;
        }
      if (this.isConnected) watchdog.arm(this.#idleTimeoutMs);
    }
    throw new NoResponseError(`the stream from ${watchdog.node} ended`);
  }

  /** Returns the queue items for an event. A slot resumes at its last ACK, so duplicates are dropped here. */
  #convertEvent({ event, data }: EventSourceMessage): QueueItem[] {
    const position = this.#position;
    if (!this.isConnected || position === undefined) {
      if (event === "ready") return this.#handleReady(parsePosition(data) as ReadyEvent);
      throw event === "closed" ? parseClosedEvent(data) : createBadResponseError('a "ready" event', event ?? data);
    }
    if (event === "records") {
      return decodeRecords(data, this.#streamIds)
        .filter((record) => record.cursor > position)
        .map((record) => ({
          cursor: record.cursor,
          size: record.rawPayload.length + recordOverhead,
          kind: "record",
          record,
        }));
    }
    if (event === "checkpoint") {
      const checkpoint = parsePosition(data) as Checkpoint;
      if (checkpoint.cursor <= position && !checkpoint.caught_up) return [];
      this.#hasCaughtUp ||= checkpoint.caught_up;
      checkpoint.cursor = Math.max(checkpoint.cursor, position);
      return [{ cursor: checkpoint.cursor, size: 0, kind: "checkpoint", checkpoint }];
    }
    if (event === "closed") throw parseClosedEvent(data);
    // Ignore heartbeats, and event types that later server versions may add.
    return [];
  }

  #handleReady(ready: ReadyEvent): QueueItem[] {
    const { cursor, heartbeat_ms, generation, seeks, truncated = false } = ready;
    if (this.lease) {
      if (generation === undefined || seeks === undefined) {
        throw new PlaitError("bad_response", `the "ready" event of a slot has no "generation" or "seeks"`);
      }
      this.lease.recordGrant(generation, seeks);
    }
    this.#streamIds = ready;
    this.isConnected = true;
    this.#failureCount = 0;
    this.#idleTimeoutMs = 2 * (heartbeat_ms || 30_000) + 1000;
    if (this.#position !== undefined && seeks === this.#seekCount) return [];
    this.#seekCount = seeks;
    return [{ cursor, size: 0, kind: "start", seeks: seeks ?? 0, truncated }];
  }
}
