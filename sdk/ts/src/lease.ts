import type { Acknowledger } from "./acknowledger.js";
import { Keys, Slots } from "./admin.js";
import { canonicalizeSelect, encodeSelect } from "./encode.js";
import { isPlaitError, PlaitError } from "./errors.js";
import type { Source } from "./source.js";
import { sleep } from "./time.js";
import type { Transport } from "./transport.js";
import type { Slot } from "./types.js";

type SlotSource = Source & { publication: string; slot: string; publicOnly?: boolean };

/**
 * A subscription's ownership of a slot. It creates and validates the slot, and distinguishes the subscription's own
 * reconnects from a takeover by another consumer.
 */
export class Lease {
  readonly #slots: Slots;
  readonly #keys: Keys;
  readonly #options: SlotSource;
  readonly #acknowledger: Acknowledger;
  /** Holds ids after the first lookup, so that a recreated slot with the same name is not mistaken for this one. */
  #slotRef: { publication: string; slot: string };
  /** The values from the last `ready` event. */
  #grant: { generation: number; seeks: number } | undefined;
  /** The number of stream requests since the last `ready`. Each may have incremented the generation. */
  #requestCount = 0;
  #hasAbandonedRequest = false;
  #mayBeSelfSuperseded = false;

  constructor(transport: Transport, options: SlotSource, acknowledger: Acknowledger) {
    this.#slots = new Slots(transport);
    this.#keys = new Keys(transport);
    this.#options = options;
    this.#acknowledger = acknowledger;
    this.#slotRef = { publication: options.publication, slot: options.slot };
  }

  /** Validates the slot and sets its ACK mode to explicit. Returns the source to open, with the slot's view. */
  async prepareSlot(signal: AbortSignal): Promise<Source> {
    if (this.#mayBeSelfSuperseded) await sleep(1000, signal);
    const slot = await this.#getOrCreateSlot(signal);
    await this.#checkParty(slot, signal);
    this.#checkView(slot);
    this.#checkHolder(slot);
    this.#slotRef = { publication: slot.publication_id, slot: slot.id };
    if (slot.ack === "auto") await this.#slots.update(slot.publication_id, slot.id, { ack: "explicit" }, { signal });
    return { ...this.#slotRef, view: slot.view };
  }

  async #getOrCreateSlot(signal: AbortSignal): Promise<Slot> {
    const { publication, slot: name } = this.#slotRef;
    try {
      return await this.#slots.get(publication, name, { signal });
    } catch (error) {
      if (!isPlaitError(error, "not_found") || /^slot_[0-9a-f]{16}$/.test(name)) throw error;
    }
    try {
      const { from, select, publicOnly } = this.#options;
      return await this.#slots.create(
        publication,
        { name, cursor_hlc: from, select, public_only: publicOnly },
        { signal },
      );
    } catch (error) {
      if (!isPlaitError(error, "name_taken")) throw error;
      return this.#slots.get(publication, error.id ?? name, { signal });
    }
  }

  /** An admin's lookup by name can find a tenant's slot. Using that slot's id would take it from the tenant. */
  async #checkParty({ id, name, party }: Slot, signal: AbortSignal): Promise<void> {
    if (party === null || id === this.#slotRef.slot || party === (await this.#keys.me({ signal })).party) return;
    const owner = `slot ${JSON.stringify(name)} belongs to party ${JSON.stringify(party)}`;
    throw new PlaitError("slot_id_required", `${owner}; subscribe to its id ${id}, or use another name`);
  }

  #checkView(slot: Slot): void {
    const { select, publicOnly } = this.#options;
    if (select !== undefined && canonicalizeSelect(encodeSelect(select)) !== canonicalizeSelect(slot.rawSelect)) {
      throw new PlaitError(
        "view_changed",
        `select differs from the slot's ${slot.rawSelect}; use another slot, or delete it`,
      );
    }
    if (publicOnly && (slot.party !== null || slot.all_parties)) {
      throw new PlaitError(
        "view_changed",
        "publicOnly is set, but the slot delivers records with an audience; use another slot",
      );
    }
    if (slot.view_changed) {
      const hint = "seek it back to read them, or call slots.acceptView to continue without them";
      throw new PlaitError("view_changed", `the slot's view gained records at or before its position; ${hint}`);
    }
  }

  /** Opening a stream supersedes the slot's holder. Without this check, two consumers would livelock. */
  #checkHolder(slot: Slot): void {
    const grant = this.#grant;
    const openedStreamCount = grant ? slot.generation - grant.generation - (slot.seeks - grant.seeks) : 0;
    const isTakenOver = this.#mayBeSelfSuperseded ? slot.connected : openedStreamCount > this.#requestCount;
    if (isTakenOver) {
      this.#hasAbandonedRequest = false;
      throw new PlaitError("superseded", "another consumer has taken the slot");
    }
    if (this.#mayBeSelfSuperseded) this.#requestCount = openedStreamCount;
    this.#mayBeSelfSuperseded = false;
  }

  recordRequest(): void {
    this.#requestCount++;
  }

  /** Records a stream request without a response. A slow node may still execute it, and supersede a later one. */
  recordAbandonedRequest(): void {
    this.#hasAbandonedRequest = true;
  }

  /** Reports whether an abandoned request may have caused `superseded`. If so, the next `prepareSlot` verifies it. */
  checkSelfSuperseded(): boolean {
    return (this.#mayBeSelfSuperseded = this.#hasAbandonedRequest);
  }

  recordGrant(generation: number, seeks: number): void {
    this.#grant = { generation, seeks };
    this.#requestCount = 0;
    this.#acknowledger.setGrant({ ...this.#slotRef, generation, seeks });
  }
}
