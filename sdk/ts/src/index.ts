/**
 * The client for Plait, for browsers and Node.js 26 or later.
 *
 * A write that resolves is durable on a quorum of nodes. A subscription delivers every record after its cursor, in
 * order and without duplicates within one process. After a restart, a slot redelivers unacknowledged records.
 *
 * @module
 */
export type { ListOptions, RevokeOptions } from "./admin.js";
export { Plait } from "./client.js";
export { type ErrorCode, isPlaitError, PlaitError, serverCodes } from "./errors.js";
export type { HistoryOptions, PageOptions } from "./history.js";
export type { Producer, ProducerOptions } from "./producer.js";
export type { Source } from "./source.js";
export type { Handler, SubscribeOptions, Subscription } from "./subscription.js";
export type { ClientOptions } from "./transport.js";
export type * from "./types.js";
export type { BatchOptions } from "./writes.js";
