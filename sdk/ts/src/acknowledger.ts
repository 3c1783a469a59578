import type { Slots } from "./admin.js";
import { isPlaitError, isTransient } from "./errors.js";
import { sleep } from "./time.js";

/** A slot's ids, with the generation and seek count that a `ready` event reported. */
interface Grant {
  publication: string;
  slot: string;
  generation: number;
  seeks: number;
}

/** Acknowledges a subscription's progress on a slot, with at most one ACK in flight and one per `intervalMs`. */
export class Acknowledger {
  readonly #slots: Pick<Slots, "ack">;
  readonly #intervalMs: number;
  readonly #closeController = new AbortController();
  /** The cursor through which the callbacks have completed, the last one acknowledged, and their seek count. */
  readonly #progress = { cursor: 0, ackedCursor: 0, seeks: 0 };
  #grant: Grant | undefined;
  #isAckDue = false;
  #ackLoop: Promise<void> | undefined;

  constructor(slots: Pick<Slots, "ack">, intervalMs: number) {
    this.#slots = slots;
    this.#intervalMs = intervalMs;
  }

  /** Sends later ACKs under `grant`, starting with any progress that is still unacknowledged. */
  setGrant(grant: Grant): void {
    this.#grant = grant;
    this.#scheduleAck();
  }

  /** Records that the callbacks have reached the slot's start position, initially or after a seek. */
  resetProgress(cursor: number, seeks: number): void {
    Object.assign(this.#progress, { cursor, ackedCursor: cursor, seeks });
  }

  /** Records that the callbacks have completed through `cursor`. */
  recordProgress(cursor: number): void {
    this.#progress.cursor = cursor;
    this.#scheduleAck();
  }

  /** Stops the ACK loop and sends the final ACK. */
  async close(): Promise<void> {
    this.#closeController.abort();
    await this.#ackLoop;
    try {
      await this.#sendAck();
    } catch (error) {
      if (!isPlaitError(error, "superseded")) throw error;
    }
  }

  #scheduleAck(): void {
    this.#isAckDue = true;
    this.#ackLoop ??= this.#runAckLoop(this.#closeController.signal);
  }

  async #runAckLoop(signal: AbortSignal): Promise<void> {
    do {
      try {
        await sleep(this.#intervalMs, signal);
        this.#isAckDue = false;
        await this.#sendAck(signal);
      } catch (error) {
        // A permanent rejection also ends the stream, so the next `setGrant` or `close` handles it.
        this.#isAckDue ||= isTransient(error);
      }
    } while (this.#isAckDue && !signal.aborted);
    this.#ackLoop = undefined;
  }

  async #sendAck(signal?: AbortSignal): Promise<void> {
    const { cursor, ackedCursor, seeks } = this.#progress;
    // Acknowledging a cursor from before a seek would undo the seek.
    if (cursor <= ackedCursor || seeks !== this.#grant?.seeks) return;
    const { publication, slot, generation } = this.#grant;
    await this.#slots.ack(publication, slot, { cursor, generation }, { signal });
    if (seeks === this.#progress.seeks) this.#progress.ackedCursor = cursor;
  }
}
