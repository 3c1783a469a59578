// Validates the caller's records, selections and positions, and encodes them for a request.

import { getErrorMessage, PlaitError } from "./errors.js";
import { encodeWithRawMember } from "./json.js";
import type { BatchRecord, NewRecord, Position, Select, Selection } from "./types.js";

export function encodeRecord(record: NewRecord | BatchRecord): string {
  if (record.rawPayload !== undefined) {
    // A record that was read has both `payload` and `rawPayload`. Only `rawPayload` is lossless.
    const fields = { ...record, payload: undefined, rawPayload: undefined };
    return encodeWithRawMember(fields, "payload", requireJson("rawPayload", record.rawPayload));
  }
  if (record.payload === undefined) throw new PlaitError("invalid_value", "a record requires payload or rawPayload");
  try {
    const text = JSON.stringify(record);
    // NaN and the infinities are encoded as null, so the check is needed only if the text contains null.
    if (text.includes("null")) checkFinite(record.payload);
    return text;
  } catch (cause) {
    throw new PlaitError("invalid_value", `payload is not JSON (${getErrorMessage(cause)}); see rawPayload`, { cause });
  }
}

/** Throws if `input` contains a non-finite number. A replacer would make `JSON.stringify` several times slower. */
function checkFinite(input: unknown): void {
  const { toJSON } = (input ?? {}) as { toJSON?: unknown };
  const value: unknown = typeof toJSON === "function" ? toJSON.call(input) : input;
  if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`it contains ${value}`);
  if (typeof value === "object" && value !== null) Object.values(value).forEach(checkFinite);
}

export function encodeSelect(select: Select | undefined): string | undefined {
  if (select === undefined) return undefined;
  return typeof select === "string" ? requireJson("select", select) : JSON.stringify(select);
}

/** Returns `text` if it is exactly one JSON value. It is spliced into a request, so `1,"audience":["x"]` must fail. */
function requireJson(name: string, text: string): string {
  try {
    JSON.parse(text);
    return text;
  } catch (cause) {
    throw new PlaitError("bad_json", `${name} is not JSON: ${getErrorMessage(cause)}`, { cause });
  }
}

/** Returns a canonical encoding of the selection `text`, so that equivalent selections compare equal. */
export function canonicalizeSelect(text = "null"): string {
  const { types, keys, where, partition } = (JSON.parse(text) ?? {}) as Selection;
  const toSortedSet = (values: unknown) => [...new Set([values].flat().map((value) => JSON.stringify(value)))].sort();
  const paths = Object.entries(where ?? {}).map(([path, values]) => [path, toSortedSet(values)]);
  return JSON.stringify([
    toSortedSet(types ?? []),
    toSortedSet(keys ?? []),
    toSortedSet(paths),
    partition?.index,
    partition?.of,
  ]);
}

export function encodePosition(position: Position): string | number {
  const encoded = position instanceof Date ? position.getTime() : position;
  // JSON would encode NaN as null, which the server treats as an omitted value.
  if (Number.isNaN(encoded)) throw new PlaitError("invalid_value", "the position is NaN or an invalid Date");
  return encoded;
}
