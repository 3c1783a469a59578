import { Acknowledger } from "./acknowledger.js";
import { Slots } from "./admin.js";
import { Condition } from "./condition.js";
import { getErrorMessage, isPlaitError, PlaitError } from "./errors.js";
import { Lease } from "./lease.js";
import { EventQueue, type QueueItem } from "./queue.js";
import { buildSourcePath, type Source } from "./source.js";
import { StreamReader } from "./stream-reader.js";
import type { Transport } from "./transport.js";
import type { CallOptions, Checkpoint, PlaitRecord } from "./types.js";
import { requireNonNegative, requirePositive } from "./validate.js";

/** Handles one record. If it returns a promise, the next record waits for it. */
export type Handler<T = unknown> = (record: PlaitRecord<T>) => unknown;

/** Aborting `signal` closes the subscription. */
export type SubscribeOptions = Source &
  CallOptions & {
    /** Runs in the handler's queue, in order. */
    onCheckpoint?: (checkpoint: Checkpoint) => unknown;
    /** Called with the error before each reconnect. */
    onRetry?: (error: PlaitError) => void;
    /** The capacity of the handler's queue, in events. The queue is also full at 16 MiB. Default: 4,096. */
    queueSize?: number;
    /** Fail with `overflow` when the queue is full. By default the SDK stops reading the socket instead. */
    failOnOverflow?: boolean;
    /** The minimum interval between a slot's ACKs. Default: 100. */
    ackIntervalMs?: number;
    /** Creates the slot as `public_only`: it has no party, and skips the records that have an audience. */
    publicOnly?: boolean;
  };

/** A running consumer. It reconnects automatically until it is closed or fails with a non-retryable error. */
export class Subscription {
  /**
   * Resolves after `close`, or rejects with the {@link PlaitError} that ended the subscription; in both cases after the
   * final ACK. An ignored rejection is an unhandled rejection, so a consumer cannot fail silently.
   */
  readonly done: Promise<void>;
  readonly #options: SubscribeOptions;
  readonly #handler: Handler;
  readonly #queue: EventQueue;
  readonly #acknowledger: Acknowledger | undefined;
  readonly #reader: StreamReader;
  readonly #stopController = new AbortController();
  readonly #stateChanged = new Condition();
  #cursor: number | undefined;
  #isCaughtUp = false;
  #isTruncated = false;
  #hasEnded = false;
  #failure: { error: unknown } | undefined;
  #ackFailure: { error: unknown } | undefined;

  /** @internal Use `Plait.subscribe`. */
  constructor(transport: Transport, options: SubscribeOptions, handler: Handler) {
    buildSourcePath(options);
    if (typeof handler !== "function") throw new PlaitError("invalid_value", "handler must be a function");
    const { publication, slot, publicOnly, queueSize = 4096, failOnOverflow = false, ackIntervalMs = 100 } = options;
    this.#options = options;
    this.#handler = handler;
    this.#queue = new EventQueue(requirePositive("queueSize", queueSize), failOnOverflow);
    let lease: Lease | undefined;
    if (slot !== undefined) {
      const slotSource = { publication, slot, from: options.from, select: options.select, publicOnly };
      this.#acknowledger = new Acknowledger(new Slots(transport), requireNonNegative("ackIntervalMs", ackIntervalMs));
      lease = new Lease(transport, slotSource, this.#acknowledger);
    } else if (publicOnly) {
      throw new PlaitError(
        "invalid_value",
        "publicOnly requires slot; without one, the key's party selects the records",
      );
    } else if (typeof options.from === "number") {
      // `cursor` must be a valid resume position even if this subscription never connects.
      this.#cursor = options.from;
    }
    this.#reader = new StreamReader(transport, options, lease, this.#queue, this.#stopController.signal);
    this.done = this.#run();
  }

  /** The position through which every callback has succeeded. Until connected: a numeric `from`, or undefined. */
  get cursor(): number | undefined {
    return this.#cursor;
  }

  /** The view that `cursor` belongs to. Save the two together. */
  get view(): string | undefined {
    return this.#reader.view;
  }

  /**
   * Whether reading began at `earliest` after retention had removed records of the source's agents. It is set before
   * the first callback, and again after a seek.
   */
  get truncated(): boolean {
    return this.#isTruncated;
  }

  /** Whether a stream is open now. */
  get connected(): boolean {
    return this.#reader.isConnected;
  }

  /** Resolves once the handler has processed every stored record. Rejects if the subscription ends first. */
  async caughtUp(): Promise<void> {
    while (!this.#isCaughtUp && !this.#hasEnded) await this.#stateChanged.wait();
    if (this.#isCaughtUp) return;
    await this.done;
    throw new DOMException("the subscription was closed before it caught up", "AbortError");
  }

  /**
   * Stops reading, waits for the running callback, and sends the final ACK. Rejects only if that ACK fails. A callback
   * may call this, but awaiting it there deadlocks.
   */
  async close(): Promise<void> {
    this.#stop();
    await this.done.catch(() => undefined);
    if (this.#ackFailure && !this.#failure) throw this.#ackFailure.error;
  }

  readonly #stop = (): void => {
    this.#stopController.abort();
    this.#queue.discard();
  };

  async #run(): Promise<void> {
    const { signal } = this.#options;
    if (signal?.aborted) this.#stop();
    signal?.addEventListener("abort", this.#stop);
    await Promise.all([this.#runReader(), this.#runCallbacks()]);
    signal?.removeEventListener("abort", this.#stop);
    await this.#acknowledger?.close().catch((error: unknown) => (this.#ackFailure = { error }));
    this.#hasEnded = true;
    this.#stateChanged.notifyAll();
    if (this.#failure) throw this.#failure.error;
  }

  async #runReader(): Promise<void> {
    try {
      await this.#reader.run((error) => this.#notifyRetry(error));
    } catch (error) {
      if (!this.#stopController.signal.aborted) this.#failure = { error };
      // The slot's new holder receives the queued records instead.
      if (isPlaitError(error, "superseded")) this.#queue.discard();
      this.#queue.close();
    }
  }

  async #runCallbacks(): Promise<void> {
    try {
      while (await this.#queue.waitForItem()) {
        for (let item; (item = this.#queue.shift());) {
          const result = this.#invokeCallback(item);
          // Awaiting a non-promise would take longer than a typical synchronous handler.
          if (typeof (result as PromiseLike<unknown> | undefined)?.then === "function") await result;
          this.#advanceCursor(item);
        }
      }
    } catch (cause) {
      this.#handleCallbackError(cause);
    }
  }

  #notifyRetry(error: PlaitError): void {
    try {
      this.#options.onRetry?.(error);
    } catch (cause) {
      this.#handleCallbackError(cause);
    }
  }

  #handleCallbackError(cause: unknown): void {
    this.#failure = {
      error: new PlaitError("handler_failed", `a callback failed: ${getErrorMessage(cause)}`, { cause }),
    };
    this.#stop();
  }

  #invokeCallback(item: QueueItem): unknown {
    const handler = this.#handler;
    if (item.kind === "record") return handler(item.record);
    return item.kind === "checkpoint" ? this.#options.onCheckpoint?.(item.checkpoint) : undefined;
  }

  #advanceCursor(item: QueueItem): void {
    this.#cursor = item.cursor;
    if (item.kind === "start") {
      this.#isTruncated = item.truncated;
      this.#acknowledger?.resetProgress(item.cursor, item.seeks);
    } else {
      this.#acknowledger?.recordProgress(item.cursor);
    }
    if (item.kind === "checkpoint" && item.checkpoint.caught_up) {
      this.#isCaughtUp = true;
      this.#stateChanged.notifyAll();
    }
  }
}
