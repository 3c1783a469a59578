// Parses the server-sent events of one stream, including its `ready` and `closed` events.

import { createParser, type EventSourceMessage } from "eventsource-parser";
import { readTextChunks } from "./body.js";
import { type ErrorCode, PlaitError } from "./errors.js";
import { NoResponseError } from "./request-errors.js";
import { createBadResponseError, parseObject } from "./json.js";
import type { StreamIds } from "./record.js";

export interface ReadyEvent extends StreamIds {
  cursor: number;
  view: string;
  heartbeat_ms: number;
  generation?: number;
  seeks?: number;
  truncated?: boolean;
}

/** Several times the largest event that the server sends, in characters. */
const maxEventSize = 16 << 20;

/** Yields the events that each read from the socket completes, which may be none. */
export async function* readEventBatches(response: Response): AsyncGenerator<EventSourceMessage[]> {
  const contentType = response.headers.get("Content-Type") ?? "no content type";
  if (!contentType.startsWith("text/event-stream")) {
    throw new PlaitError("bad_response", `${response.url} returned ${contentType}; expected text/event-stream`);
  }
  const events: EventSourceMessage[] = [];
  const parser = createParser({
    maxBufferSize: maxEventSize,
    onEvent: (event) => events.push(event),
    onError: (cause) => {
      // A line with an unknown field may be a corrupt record. Skipping it, as EventSource does, would leave a gap.
      throw new NoResponseError(`the stream is corrupt: ${cause.message}`, { cause });
    },
  });
  // The parser gets only complete lines, because it discards an invalid line that spans two feeds without an error.
  let partialLine = "";
  for await (const text of readTextChunks(response)) {
    const lastLineEnd = text.lastIndexOf("\n") + 1;
    if (lastLineEnd > 0) {
      // Feeding the first line separately avoids copying all of text to prepend partialLine.
      const firstLineEnd = text.indexOf("\n") + 1;
      parser.feed(partialLine + text.slice(0, firstLineEnd));
      parser.feed(text.slice(firstLineEnd, lastLineEnd));
      partialLine = "";
    }
    partialLine += text.slice(lastLineEnd);
    if (partialLine.length > maxEventSize) {
      throw new NoResponseError(`the stream is corrupt: a line exceeds ${maxEventSize} characters`);
    }
    yield events.splice(0);
  }
}

/** Parses the data of `ready` or `checkpoint`. */
export function parsePosition(data: string): { cursor: number } {
  const position = parseObject(data) as { cursor: number };
  if (Number.isSafeInteger(position.cursor)) return position;
  throw createBadResponseError("a cursor", data);
}

const terminalReasons = new Map<string, [ErrorCode, string]>([
  ["superseded", ["superseded", "another consumer has taken the slot"]],
  ["disabled", ["publication_disabled", "the publication was disabled"]],
  ["deleted", ["not_found", "the publication or slot was deleted"]],
  ["revoked", ["unauthorized", "the token was revoked"]],
  ["expired", ["unauthorized", "the token has expired"]],
  ["view_changed", ["view_changed", "the view changed; rebuild from an earlier position, or seek the slot"]],
  [
    "party_required",
    ["party_required", "the next record has an audience; set the slot's party, all_parties or public_only"],
  ],
  ["cursor_expired", ["cursor_expired", "retention has removed records after the cursor"]],
]);

/** Converts the data of a `closed` event to an error, which is transient if the client should reconnect. */
export function parseClosedEvent(data: string): PlaitError {
  const { reason, retry } = parseObject(data) as { reason?: ErrorCode | "seeked"; retry?: boolean };
  if (typeof reason !== "string" || typeof retry !== "boolean")
    return createBadResponseError("a reason and retry", data);
  const message = `the server closed the stream: ${reason}`;
  const terminalError = terminalReasons.get(reason);
  if (terminalError) return new PlaitError(...terminalError);
  return new PlaitError(retry || reason === "seeked" ? "unavailable" : reason, message);
}
