// A scripted fake node on a real socket, for responses that a healthy cluster cannot produce on demand.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const baseCursor = 1_800_000_000_000_000;

/** Returns the cursor of the record with `seq`. */
export const getCursor = (seq) => baseCursor + seq;

export const encodeEvent = (event, data) =>
  `event: ${event}\ndata: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`;

export const encodeRecord = (seq, payload = `{"n":${seq}}`) =>
  `{"agent_id":"a","record_id":"${`${seq}`.padStart(36, "r")}","content_hash":"${"h".repeat(64)}","flags":0,` +
  `"seq":${seq},"cursor":${getCursor(seq)},"event_type":"record.written","payload":${payload}}`;

export const encodeReady = (seq, extraFields) =>
  encodeEvent("ready", {
    cursor: getCursor(seq),
    view: "v",
    heartbeat_ms: 30_000,
    generation: 1,
    seeks: 0,
    ...extraFields,
  });
/** Encodes the data of a `records` event, from each record's seq, payload text, and optional key, type and extra. */
export function encodeColumns(rows) {
  const getColumn = (name) => (rows.some((row) => row[name]) ? rows.map((row) => row[name] ?? null) : undefined);
  const payloads = rows.map(({ seq, payload = `{"n":${seq}}` }) => payload);
  const columns = JSON.stringify({
    first_cursor: getCursor(rows[0].seq),
    cursor_delta: rows.map(({ seq }, i) => seq - rows[Math.max(i - 1, 0)].seq),
    seq: rows.map(({ seq }) => seq),
    agent_id: rows.map(() => "a"),
    record_id: rows.map(({ seq }) => `${seq}`.padStart(36, "r")),
    content_hash: rows.map(() => "h".repeat(64)),
    key: getColumn("key"),
    type: getColumn("type"),
    extra: getColumn("extra"),
    payload_bytes: payloads.map((payload) => Buffer.byteLength(payload)),
  });
  return `${columns.slice(0, -1)},"payload":[${payloads.join(",")}]}`;
}
export const encodeRecordEvents = (...seqs) => encodeEvent("records", encodeColumns(seqs.map((seq) => ({ seq }))));
export const encodeCheckpoint = (seq, caught_up = true) =>
  encodeEvent("checkpoint", { cursor: getCursor(seq), caught_up });
export const encodeClosed = (reason, retry = false) => encodeEvent("closed", { reason, retry });

// A responder is a function of the response and the request. Each of these is one, or returns one.
export const respondWithJson = (body, status = 200, headers) => {
  return (response) => response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
};
export const respondWithProblem = (status, code, extraFields) =>
  respondWithJson({ code, detail: `detail of ${code}`, ...extraFields }, status);
export const dropConnection = (response) => response.destroy();
export const neverRespond = () => {};
export const respondWithStream = (...frames) => {
  return (response) =>
    response.writeHead(200, { "Content-Type": "text/event-stream; charset=utf-8" }).write(frames.join(""));
};
export const respondWithFiniteStream = (...frames) => {
  return (response) => respondWithStream(...frames)(response) + response.end();
};

/** Returns a responder that uses each of `responders` once, in order, and then repeats the last. */
export function respondInSequence(...responders) {
  return (response, request) => (responders.length > 1 ? responders.shift() : responders[0])(response, request);
}

/** Serves requests with `respond` until test `t` ends, and records them in `requests`. */
export async function startFakeNode(t, respond) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { pathname, searchParams } = new URL(incoming.url, "http://node");
    const { method, headers } = incoming;
    const body = await text(incoming).catch(() => "");
    const request = { method, headers, path: pathname, query: Object.fromEntries(searchParams), body, response };
    requests.push(request);
    respond(response, request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}
