import { encodeRecord } from "./encode.js";
import type { Transport } from "./transport.js";
import type { CallOptions, NewRecord } from "./types.js";

export interface BatchOptions extends CallOptions {
  /** Applies to the whole batch. Set it to make a retry from another process idempotent too. */
  idempotencyKey?: string;
}

/** Encodes a record for `append`, with an idempotency key that makes its retries safe. */
export function encodeRetryableRecord(record: NewRecord): string {
  return encodeRecord({ ...record, idempotency_key: record.idempotency_key ?? generateIdempotencyKey() });
}

/** Writes already encoded records as one batch, and returns the response body. */
export function appendEncodedBatch(transport: Transport, records: string[], options: BatchOptions): Promise<string> {
  // A header holds bytes, so the key is sent as UTF-8, as it would be in a body.
  const key = new TextEncoder().encode(options.idempotencyKey ?? generateIdempotencyKey());
  return transport.requestText({
    method: "POST",
    path: "/v1/records",
    headers: { "Idempotency-Key": Array.from(key, (byte) => String.fromCharCode(byte)).join("") },
    body: `{"records":[${records.join(",")}]}`,
    signal: options.signal,
  });
}

/**
 * The server evicts keys with the prefix `auto:` before those that a caller chose. `randomUUID` is several times
 * faster, but a page served over plain HTTP lacks it.
 */
function generateIdempotencyKey(): string {
  return `auto:${(crypto as Partial<Crypto>).randomUUID?.() ?? crypto.getRandomValues(new Uint8Array(16)).toHex()}`;
}
