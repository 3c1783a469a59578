import { Condition } from "./condition.js";
import { encodeRecord } from "./encode.js";
import type { Transport } from "./transport.js";
import type { BatchRecord, CallOptions } from "./types.js";
import { requirePositive } from "./validate.js";
import { appendEncodedBatch } from "./writes.js";

export interface ProducerOptions extends CallOptions {
  /** Default: 5,000. The server accepts at most 10,000. */
  maxBatchRecords?: number;
  /** Default: 1 MiB. A larger record is sent in a batch of its own. */
  maxBatchBytes?: number;
}

interface Batch {
  records: string[];
  byteCount: number;
}

/**
 * Writes records in batches, in the order of the `send` calls. One batch is in flight while the next fills. After a
 * batch fails no later one is sent, so the log always contains a prefix of the records.
 */
export class Producer {
  readonly #transport: Transport;
  readonly #signal: AbortSignal | undefined;
  readonly #maxRecords: number;
  readonly #maxBytes: number;
  readonly #progress = new Condition();
  /** Unsent batches. There is more than one only while a `send` is blocked. */
  readonly #pendingBatches: Batch[] = [];
  #isSending = false;
  #acceptedCount = 0;
  #writtenCount = 0;
  #failure: { error: unknown } | undefined;

  /** @internal Use `Plait.producer`. */
  constructor(transport: Transport, options: ProducerOptions) {
    this.#transport = transport;
    this.#signal = options.signal;
    this.#maxRecords = requirePositive("maxBatchRecords", options.maxBatchRecords ?? 5000);
    this.#maxBytes = requirePositive("maxBatchBytes", options.maxBatchBytes ?? 1 << 20);
  }

  /** The number of durable records. After a failure, also the index of the failed batch's first record. */
  get written(): number {
    return this.#writtenCount;
  }

  /** Buffers a record, and resolves when there is capacity for another. The record is durable only after `flush`. */
  async send(record: BatchRecord): Promise<void> {
    this.#throwIfFailed();
    const text = encodeRecord(record);
    const byteCount = getByteLength(text) + 1;
    const lastBatch = this.#pendingBatches.at(-1);
    if (lastBatch && lastBatch.records.length < this.#maxRecords && lastBatch.byteCount + byteCount <= this.#maxBytes) {
      lastBatch.records.push(text);
      lastBatch.byteCount += byteCount;
    } else {
      this.#pendingBatches.push({ records: [text], byteCount });
    }
    this.#acceptedCount++;
    if (!this.#isSending) void this.#sendPendingBatches();
    while (this.#pendingBatches.length > 1) await this.#waitForProgress();
  }

  /** Resolves once every record passed to `send` so far is durable. */
  async flush(): Promise<void> {
    this.#throwIfFailed();
    for (const targetCount = this.#acceptedCount; this.#writtenCount < targetCount;) await this.#waitForProgress();
  }

  async #waitForProgress(): Promise<void> {
    await this.#progress.wait();
    this.#throwIfFailed();
  }

  #throwIfFailed(): void {
    if (this.#failure) throw this.#failure.error;
  }

  async #sendPendingBatches(): Promise<void> {
    this.#isSending = true;
    try {
      for (let batch; (batch = this.#pendingBatches.shift());) {
        await appendEncodedBatch(this.#transport, batch.records, { signal: this.#signal });
        this.#writtenCount += batch.records.length;
        this.#progress.notifyAll();
      }
    } catch (error) {
      this.#failure = { error };
      this.#pendingBatches.length = 0;
      this.#progress.notifyAll();
    }
    this.#isSending = false;
  }
}

const encoder = new TextEncoder();

function getByteLength(text: string): number {
  return /[\u0080-\uffff]/.test(text) ? encoder.encode(text).length : text.length;
}
