import assert from "node:assert/strict";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { range, waitUntil } from "../../../http/console/test/helpers.mjs";
import { Plait } from "../dist/index.js";
import {
  encodeCheckpoint,
  encodeClosed,
  encodeEvent,
  encodeReady,
  encodeRecordEvents,
  getCursor,
  respondInSequence,
  respondWithFiniteStream,
  respondWithJson,
  respondWithProblem,
  respondWithStream,
  startFakeNode,
} from "./fake-node.mjs";

/** Subscribes to a fake node that serves `streams` in sequence, and one slot for use with `options.slot`. */
async function startSubscription(t, streams, { handler, client: clientOptions, ...options } = {}) {
  const slot = { id: "slot_0000000000000001", publication_id: "p", ack: "explicit", select: null };
  Object.assign(slot, { party: null, view: "v", generation: 1, seeks: 0 });
  const nextStream = respondInSequence(...streams);
  const { url, requests } = await startFakeNode(t, (response, request) => {
    if (request.path.endsWith("/stream")) return nextStream(response, request);
    respondWithJson(request.path.endsWith("/records") ? { records: [], view: "v" } : slot)(response);
  });
  const deliveredSeqs = [];
  const plait = new Plait({ urls: url, ...clientOptions });
  const subscription = plait.subscribe({ publication: "p", ...options }, (record) => {
    deliveredSeqs.push(record.seq);
    return handler?.(record);
  });
  const getRequests = (suffix) => requests.filter((request) => request.path.endsWith(suffix));
  const getAcks = () => getRequests("/ack").map((request) => JSON.parse(request.body));
  return { subscription, deliveredSeqs, slot, getAcks, getRequests, getStreamRequests: () => getRequests("/stream") };
}

test("a reconnect resumes after the last event, with the view", async (t) => {
  const firstStream = respondWithFiniteStream(
    encodeReady(0),
    encodeRecordEvents(1, 2),
    encodeCheckpoint(5, false),
    encodeRecordEvents(6).slice(0, -1),
  );
  const streams = [
    firstStream,
    respondWithJson("", 502),
    respondWithStream(encodeReady(5), encodeRecordEvents(6), encodeCheckpoint(6)),
  ];
  const { subscription, deliveredSeqs, getStreamRequests } = await startSubscription(t, streams);
  await subscription.caughtUp();
  await subscription.close();
  assert.deepEqual(deliveredSeqs, [1, 2, 6]);
  assert.deepEqual(getStreamRequests()[2].query, { after_hlc: String(getCursor(5)), view: "v", format: "batch" });
});

test("missed heartbeats cause a reconnect, even after the garbage collector has run", async (t) => {
  const streams = [
    respondWithStream(encodeReady(0, { heartbeat_ms: 1 })),
    respondWithStream(encodeReady(0), encodeCheckpoint(0)),
  ];
  const { subscription, getStreamRequests } = await startSubscription(t, streams);
  await waitUntil(() => getStreamRequests().length > 0);
  setFlagsFromString("--expose-gc");
  const gcTimer = setInterval(runInNewContext("gc"), 200);
  await subscription.caughtUp().finally(() => clearInterval(gcTimer));
  await subscription.close();
  await waitUntil(() => getStreamRequests().every(({ response }) => response.destroyed));
  assert.equal(getStreamRequests().length, 2);
});

test("a failed handler leaves the cursor and the last ACK at the previous record", async (t) => {
  const cause = new Error("handler failure");
  const handler = async ({ seq }) => seq === 3 && Promise.reject(cause);
  const streams = [respondWithStream(encodeReady(0), encodeRecordEvents(1, 2, 3, 4))];
  const { subscription, deliveredSeqs, getAcks } = await startSubscription(t, streams, { slot: "s", handler });
  await assert.rejects(subscription.caughtUp(), { code: "handler_failed", cause });
  assert.deepEqual([deliveredSeqs, subscription.cursor], [[1, 2, 3], getCursor(2)]);
  assert.deepEqual(getAcks().at(-1), { cursor: getCursor(2), generation: 1 });
});

for (const callback of ["onCheckpoint", "onRetry"]) {
  test(`a failed ${callback} ends the subscription`, async (t) => {
    const { subscription } = await startSubscription(
      t,
      [respondWithFiniteStream(encodeReady(0), encodeCheckpoint(0))],
      { [callback]: assert.fail },
    );
    await assert.rejects(subscription.done, { code: "handler_failed" });
  });
}

test("a subscription that never connects reports from as its cursor", async (t) => {
  const { subscription } = await startSubscription(t, [respondWithProblem(403, "forbidden")], { from: getCursor(7) });
  await assert.rejects(subscription.done, { code: "forbidden" });
  assert.equal(subscription.cursor, getCursor(7));
});

test("a corrupt line causes a reconnect and no skipped record, wherever two reads split it", async () => {
  const corrupt =
    encodeReady(0) + encodeRecordEvents(1).replace("data:", "dXta:") + encodeRecordEvents(2) + encodeCheckpoint(2);
  const valid = encodeReady(0) + encodeRecordEvents(1, 2) + encodeCheckpoint(2);
  const readSplitAt = async (offset) => {
    const bodies = [[corrupt.slice(0, offset), corrupt.slice(offset)], [valid]];
    const fetch = async () => {
      const body = ReadableStream.from((bodies.shift() ?? [valid]).map((chunk) => Buffer.from(chunk)));
      return new Response(body, { headers: { "Content-Type": "text/event-stream" } });
    };
    const seqs = [];
    const subscription = new Plait({ fetch }).subscribe({ agent: "a", view: "v" }, ({ seq }) => seqs.push(seq));
    await subscription.caughtUp();
    await subscription.close();
    assert.deepEqual(seqs, [1, 2], `split at offset ${offset}`);
  };
  await Promise.all(range(1, corrupt.length - 1).map(readSplitAt));
});

test("an unterminated line is rejected at the size limit", async (t) => {
  const unterminatedStream = respondWithStream(encodeReady(0), "data: ", "x".repeat(17 << 20));
  const errors = [];
  const onRetry = (error) => errors.push(error.message);
  const { subscription } = await startSubscription(
    t,
    [unterminatedStream, respondWithStream(encodeReady(0), encodeCheckpoint(0))],
    { onRetry },
  );
  await subscription.caughtUp();
  await subscription.close();
  assert.match(errors.join(), /a line exceeds 16777216 characters/);
});

test("a full queue stops reading, and drops no record", async () => {
  const frames = [encodeReady(0), ...range(1, 100).map((n) => encodeRecordEvents(n)), encodeCheckpoint(100)];
  let readCount = 0;
  const pull = (controller) => readCount < frames.length && controller.enqueue(Buffer.from(frames[readCount++]));
  const fetch = async (_url, { signal }) => {
    const start = (controller) => signal.addEventListener("abort", () => controller.error(signal.reason));
    return new Response(new ReadableStream({ start, pull }), { headers: { "Content-Type": "text/event-stream" } });
  };
  const handlerReleased = Promise.withResolvers();
  const deliveredSeqs = [];
  const subscription = new Plait({ fetch }).subscribe({ agent: "a", view: "v", queueSize: 4 }, ({ seq }) => {
    deliveredSeqs.push(seq);
    return handlerReleased.promise;
  });
  // This stream is read in microtasks, so by the next timer the reader is already blocked on the full queue.
  await waitUntil(() => deliveredSeqs.length === 1);
  assert.ok(readCount < 10, `${readCount} reads`);
  handlerReleased.resolve();
  await subscription.caughtUp();
  await subscription.close();
  assert.deepEqual(deliveredSeqs, range(1, 100));
});

test("overflow ends the subscription after the queued events, but never occurs with a synchronous handler", async (t) => {
  const streams = [respondWithStream(encodeReady(0), encodeRecordEvents(...range(1, 20)), encodeCheckpoint(20))];
  const options = { queueSize: 4, failOnOverflow: true };
  const fast = await startSubscription(t, streams, options);
  await fast.subscription.caughtUp();
  await fast.subscription.close();

  const handlerReleased = Promise.withResolvers();
  const slow = await startSubscription(t, streams, { ...options, handler: () => handlerReleased.promise });
  await waitUntil(() => slow.getStreamRequests()[0]?.response.destroyed);
  handlerReleased.resolve();
  await assert.rejects(slow.subscription.done, { code: "overflow" });
  assert.deepEqual([slow.deliveredSeqs, slow.subscription.cursor], [range(1, 5), getCursor(5)]);
});

for (const [reason, code] of Object.entries({
  disabled: "publication_disabled",
  deleted: "not_found",
  revoked: "unauthorized",
  view_changed: "view_changed",
  party_required: "party_required",
  cursor_expired: "cursor_expired",
})) {
  test(`a stream closed as ${reason} ends with ${code}, after its records`, async (t) => {
    const { subscription, deliveredSeqs } = await startSubscription(t, [
      respondWithStream(encodeReady(0), encodeRecordEvents(1, 2), encodeClosed(reason)),
    ]);
    await assert.rejects(subscription.done, { code });
    assert.deepEqual(deliveredSeqs, [1, 2]);
  });
}

test("a closed event without retry is a bad response", async (t) => {
  const { subscription } = await startSubscription(t, [
    respondWithStream(encodeReady(0), encodeEvent("closed", { reason: "shutdown" })),
  ]);
  await assert.rejects(subscription.done, { code: "bad_response" });
});

test("a stream that outlives its token reconnects with a new one", async (t) => {
  const streams = [
    respondWithStream(encodeReady(0), encodeClosed("expired")),
    respondWithStream(encodeReady(0), encodeCheckpoint(0)),
  ];
  const { subscription, getStreamRequests } = await startSubscription(t, streams, {
    client: { token: "a", refreshToken: () => "b" },
  });
  await subscription.caughtUp();
  await subscription.close();
  assert.equal(getStreamRequests()[1].headers.authorization, "Bearer b");
});

test("a seek is followed, and progress from before it is not acknowledged after it", async (t) => {
  const handlerReleased = Promise.withResolvers();
  const streams = [
    respondWithStream(encodeReady(0), encodeRecordEvents(1, 2, 3), encodeClosed("seeked")),
    respondWithStream(encodeReady(1, { generation: 3, seeks: 1 }), encodeRecordEvents(2), encodeCheckpoint(2)),
  ];
  const options = { slot: "s", ackIntervalMs: 0, handler: () => handlerReleased.promise };
  const { subscription, deliveredSeqs, getAcks, getStreamRequests } = await startSubscription(t, streams, options);
  await waitUntil(() => getStreamRequests().length === 2 && subscription.connected);
  handlerReleased.resolve();
  await subscription.caughtUp();
  await subscription.close();
  assert.deepEqual(deliveredSeqs, [1, 2, 3, 2]);
  assert.deepEqual(new Set(getAcks().map((ack) => ack.cursor)), new Set([getCursor(2)]));
});

test("a consumer that connected during an outage keeps the slot", async (t) => {
  const { subscription, slot, getStreamRequests } = await startSubscription(t, [respondWithStream(encodeReady(0))], {
    slot: "s",
  });
  await waitUntil(() => subscription.connected);
  slot.generation = 2;
  getStreamRequests()[0].response.destroy();
  await assert.rejects(subscription.done, { code: "superseded" });
  assert.equal(getStreamRequests().length, 1);
});

test("a slot's view comes from its body, and a reconnect keeps the first one", async (t) => {
  const streams = [
    respondWithStream(encodeReady(0)),
    respondWithStream(encodeReady(0, { generation: 2 }), encodeCheckpoint(0)),
  ];
  const { subscription, slot, getStreamRequests, getRequests } = await startSubscription(t, streams, { slot: "s" });
  await waitUntil(() => subscription.connected);
  slot.view = "later";
  getStreamRequests()[0].response.destroy();
  await subscription.caughtUp();
  await subscription.close();
  assert.deepEqual(
    getStreamRequests().map(({ query }) => query.view),
    ["v", "v"],
  );
  assert.deepEqual(getRequests("/records"), []);
});

test("a slot with a different selection is rejected", async (t) => {
  const { subscription } = await startSubscription(t, [respondWithStream(encodeReady(0))], {
    slot: "s",
    select: { types: ["paid"] },
  });
  await assert.rejects(subscription.done, { code: "view_changed" });
});

test("a handler that aborts the signal is the last to run, and its record is acknowledged", async (t) => {
  const controller = new AbortController();
  const options = { slot: "s", signal: controller.signal, handler: ({ seq }) => seq === 2 && controller.abort() };
  const { subscription, deliveredSeqs, getAcks } = await startSubscription(
    t,
    [respondWithStream(encodeReady(0), encodeRecordEvents(1, 2, 3))],
    options,
  );
  await subscription.done;
  assert.deepEqual([deliveredSeqs, getAcks().at(-1).cursor], [[1, 2], getCursor(2)]);
  await assert.rejects(subscription.caughtUp(), { name: "AbortError" });
});
