// Decodes records and `records` events from JSON text, in which `payload` is the last member and "}" the last character.

import { createBadResponseError, findValueEnd, parseObject } from "./json.js";
import type { PlaitRecord } from "./types.js";

// A quote inside a string is escaped, so the first match is that member's name.
const payloadMember = ',"payload":';

export function decodeRecord(text: string): PlaitRecord {
  const record = parseObject(text) as PlaitRecord;
  const offset = text.indexOf(payloadMember);
  if (offset < 0 || !Number.isSafeInteger(record.cursor)) throw createBadResponseError("a record", text);
  record.rawPayload = text.slice(offset + payloadMember.length, -1);
  record.timestamp_ms = Math.floor(record.cursor / 1000);
  return record;
}

/** The ids of a stream, which its `ready` event has and its records share. */
export type StreamIds = Pick<PlaitRecord, "publication_id" | "slot_id">;

interface Columns {
  first_cursor: number;
  cursor_delta: number[];
  seq: number[];
  agent_id: string[];
  record_id: string[];
  content_hash: string[];
  key?: (string | null)[];
  type?: (string | null)[];
  extra?: (Partial<PlaitRecord> | null)[];
  payload_bytes: number[];
  payload: unknown[];
}

const requiredColumns = ["cursor_delta", "seq", "agent_id", "record_id", "content_hash", "payload_bytes"] as const;

/** Decodes the data of a `records` event. */
export function decodeRecords(text: string, { publication_id, slot_id }: StreamIds): PlaitRecord[] {
  const columns = parseObject(text) as Columns;
  const { cursor_delta, seq, agent_id, record_id, content_hash, key, type, extra, payload_bytes, payload } = columns;
  const count = Array.isArray(payload) ? payload.length : -1;
  if (requiredColumns.some((name) => !Array.isArray(columns[name]) || columns[name].length !== count)) {
    throw createBadResponseError("records", text);
  }
  let offset = text.indexOf(payloadMember) + payloadMember.length + "[".length;
  // A length in bytes is one in characters only if every payload is ASCII.
  const isAscii = payload_bytes.reduce((end, size) => end + size + 1, offset) === text.length - "}".length;
  const records: PlaitRecord[] = [];
  for (let i = 0, cursor = columns.first_cursor; i < count; i++) {
    cursor += cursor_delta[i] ?? NaN;
    if (!Number.isSafeInteger(cursor)) throw createBadResponseError("records", text);
    const end = isAscii ? offset + (payload_bytes[i] ?? 0) : findValueEnd(text, offset);
    const record: PlaitRecord = {
      agent_id: agent_id[i] ?? "",
      record_id: record_id[i] ?? "",
      content_hash: content_hash[i] ?? "",
      flags: 0,
      seq: seq[i] ?? 0,
      cursor,
      timestamp_ms: Math.floor(cursor / 1000),
      event_type: "record.written",
      payload: payload[i],
      rawPayload: text.slice(offset, end),
    };
    if (key?.[i]) record.key = key[i] ?? "";
    if (type?.[i]) record.type = type[i] ?? "";
    if (publication_id !== undefined) record.publication_id = publication_id;
    if (slot_id !== undefined) record.slot_id = slot_id;
    records.push(extra?.[i] ? Object.assign(record, extra[i]) : record);
    offset = end + ",".length;
  }
  return records;
}
