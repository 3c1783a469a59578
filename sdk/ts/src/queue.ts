import { Condition } from "./condition.js";
import { PlaitError } from "./errors.js";
import { sleep } from "./time.js";
import type { Checkpoint, PlaitRecord } from "./types.js";

/** An event passed from the stream reader to the callbacks. A `start` sets the cursor, initially and after a seek. */
export type QueueItem = { cursor: number; size: number } & (
  | { kind: "record"; record: PlaitRecord }
  | { kind: "checkpoint"; checkpoint: Checkpoint }
  | { kind: "start"; seeks: number; truncated: boolean }
);

/** The maximum total size of the queued items, in characters of event data. */
const maxTotalSize = 16 << 20;

/** The bounded, ordered queue between one reader and one consumer. */
export class EventQueue {
  readonly #capacity: number;
  readonly #failOnOverflow: boolean;
  readonly #stateChanged = new Condition();
  // Two stacks give amortized constant time: push appends to #incoming, and shift pops from the reversed #outgoing.
  #incoming: QueueItem[] = [];
  #outgoing: QueueItem[] = [];
  #totalSize = 0;
  #isClosed = false;

  constructor(capacity: number, failOnOverflow: boolean) {
    this.#capacity = capacity;
    this.#failOnOverflow = failOnOverflow;
  }

  get #length(): number {
    return this.#incoming.length + this.#outgoing.length;
  }

  get isFull(): boolean {
    return this.#length >= this.#capacity || this.#totalSize >= maxTotalSize;
  }

  /** Waits until the queue is not full, or with `failOnOverflow` throws `overflow`. */
  async waitForCapacity(): Promise<void> {
    if (this.#failOnOverflow) {
      // Yield to the event loop first: one socket read can fill the queue before the consumer has run at all.
      await sleep(0);
      if (this.isFull) throw new PlaitError("overflow", `the handler is ${this.#length} events behind the stream`);
    }
    while (this.isFull) await this.#stateChanged.wait();
  }

  push(item: QueueItem): void {
    if (this.#isClosed) return;
    this.#incoming.push(item);
    this.#totalSize += item.size;
    this.#stateChanged.notifyAll();
  }

  shift(): QueueItem | undefined {
    if (this.#outgoing.length === 0) [this.#outgoing, this.#incoming] = [this.#incoming.reverse(), this.#outgoing];
    const item = this.#outgoing.pop();
    if (item) {
      this.#totalSize -= item.size;
      this.#stateChanged.notifyAll();
    }
    return item;
  }

  /** Waits for an item. Returns false if the queue is closed and empty. */
  async waitForItem(): Promise<boolean> {
    while (this.#length === 0 && !this.#isClosed) await this.#stateChanged.wait();
    return this.#length > 0;
  }

  /** Ignores later pushes. Queued items can still be shifted. */
  close(): void {
    this.#isClosed = true;
    this.#stateChanged.notifyAll();
  }

  /** Closes the queue, and drops the queued items. */
  discard(): void {
    this.#incoming.length = this.#outgoing.length = this.#totalSize = 0;
    this.close();
  }
}
