import { Agents, ClusterRoutes, Keys, Publications, Sessions, Slots } from "./admin.js";
import { Combiner } from "./combiner.js";
import { encodeRecord } from "./encode.js";
import { type HistoryOptions, type PageOptions, readByKey, readPage, readPages } from "./history.js";
import { parseObject } from "./json.js";
import { Producer, type ProducerOptions } from "./producer.js";
import { decodeRecord } from "./record.js";
import { type Handler, type SubscribeOptions, Subscription } from "./subscription.js";
import { type ClientOptions, Transport } from "./transport.js";
import type { BatchRecord, CallOptions, HistoryPage, NewRecord, PlaitRecord, Receipt } from "./types.js";
import { buildPath } from "./url.js";
import { appendEncodedBatch, type BatchOptions, encodeRetryableRecord } from "./writes.js";

/** A client for one cluster. It owns no connections, so it has no `close` method. */
export class Plait {
  readonly agents: Agents;
  readonly publications: Publications;
  readonly slots: Slots;
  readonly keys: Keys;
  readonly sessions: Sessions;
  readonly cluster: ClusterRoutes;
  readonly #transport: Transport;
  readonly #combiner: Combiner;

  constructor(options: ClientOptions = {}) {
    const transport = new Transport(options);
    this.#transport = transport;
    this.#combiner = new Combiner(transport);
    this.agents = new Agents(transport);
    this.publications = new Publications(transport);
    this.slots = new Slots(transport);
    this.keys = new Keys(transport);
    this.sessions = new Sessions(transport);
    this.cluster = new ClusterRoutes(transport);
  }

  /** Writes one record exactly once, regardless of retries. Concurrent calls share requests, and each has its own result. */
  async append(agent: string, record: NewRecord, options: CallOptions = {}): Promise<Receipt> {
    return this.#combiner.append(agent, encodeRetryableRecord(record), options.signal);
  }

  /** Writes records atomically and contiguously in the log. They may belong to different agents. */
  async appendBatch(records: readonly BatchRecord[], options: BatchOptions = {}): Promise<Receipt[]> {
    const responseText = await appendEncodedBatch(this.#transport, records.map(encodeRecord), options);
    return (parseObject(responseText) as { records: Receipt[] }).records;
  }

  /** Creates a producer, which batches records and preserves their order. */
  producer(options: ProducerOptions = {}): Producer {
    return new Producer(this.#transport, options);
  }

  async getRecord<T = unknown>(agent: string, id: string, { signal }: CallOptions = {}): Promise<PlaitRecord<T>> {
    const text = await this.#transport.requestText({ path: buildPath`/v1/agents/${agent}/records/${id}`, signal });
    return decodeRecord(text.trimEnd()) as PlaitRecord<T>;
  }

  /** Returns a key's newest record, unless a tombstone has deleted that one. If there is none, the error is `not_found`. */
  getRecordByKey<T = unknown>(agent: string, key: string, { signal }: CallOptions = {}): Promise<PlaitRecord<T>> {
    return readByKey(this.#transport, agent, key, signal);
  }

  /** Appends a tombstone for a record. The record itself stays in the log. */
  async deleteRecord(agent: string, id: string, { signal }: CallOptions = {}): Promise<Receipt> {
    return this.#transport.requestJson({
      method: "DELETE",
      path: buildPath`/v1/agents/${agent}/records/${id}`,
      signal,
    });
  }

  /** Reads stored records, oldest first up to the current head of the log, or with `newestFirst` in reverse. */
  async *history<T = unknown>(options: HistoryOptions): AsyncGenerator<PlaitRecord<T>> {
    for await (const page of this.historyPages<T>(options)) yield* page.records;
  }

  /** Like `history`, but yields pages, each with the cursor and view to save. */
  historyPages<T = unknown>(options: HistoryOptions): AsyncGenerator<HistoryPage<T>> {
    return readPages(this.#transport, options);
  }

  /** Reads one page. With `slot`, returns the slot's next records without advancing it. */
  historyPage<T = unknown>(options: PageOptions): Promise<HistoryPage<T>> {
    return readPage(this.#transport, options);
  }

  /** Calls `handler` sequentially for each stored record of a slot, publication or strand, then for each new one. */
  subscribe<T = unknown>(options: SubscribeOptions, handler: Handler<T>): Subscription {
    return new Subscription(this.#transport, options, handler as Handler);
  }
}
