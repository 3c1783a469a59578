import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { range, waitUntil } from "../../../http/console/test/helpers.mjs";
import { Plait, serverCodes } from "../dist/index.js";
import {
  dropConnection,
  encodeRecord,
  getCursor,
  neverRespond,
  respondInSequence,
  respondWithJson,
  respondWithProblem,
  startFakeNode,
} from "./fake-node.mjs";

const respondWithReceipt = respondWithJson({ seq: 1, cursor: getCursor(1) }, 201);

async function startFixture(t, respond, options) {
  const { url, requests } = await startFakeNode(t, respond);
  return { plait: new Plait({ urls: url, token: "key", ...options }), requests };
}

test("serverCodes matches the server's error catalog", async () => {
  const source = await readFile(new URL("../../../raftlog/problem/catalog.go", import.meta.url), "utf8");
  const codes = Object.fromEntries([...source.matchAll(/(\w+) +Code = "(\w+)"/g)].map((match) => match.slice(1)));
  const entries = [...source.matchAll(/\{(\w+), \d+, (true|false),/g)];
  assert.deepEqual(serverCodes, Object.fromEntries(entries.map(([, name, retry]) => [codes[name], retry === "true"])));
});

test("a write fails over with one idempotency key, and the next write uses the node that responded", async (t) => {
  const responders = [
    dropConnection,
    respondWithJson("<h1>Bad Gateway</h1>", 502),
    respondWithProblem(504, "outcome_unknown"),
    respondWithReceipt,
  ];
  const nodes = await Promise.all(responders.map((respond) => startFakeNode(t, respond)));
  const plait = new Plait({ urls: nodes.map((node) => node.url).join(", ") });
  assert.equal((await plait.append("a", { payload: 1 })).seq, 1);
  await plait.append("a", { payload: 1 });
  const keys = nodes.flatMap((node) => node.requests.map((request) => JSON.parse(request.body).idempotency_key));
  assert.equal(keys.length, 5);
  assert.equal(new Set(keys.slice(0, 4)).size, 1);
  assert.notEqual(keys[4], keys[0]);
});

test("a generated idempotency key has the prefix auto:, and a caller's key is sent unchanged", async (t) => {
  const { plait, requests } = await startFixture(t, respondWithJson({ records: [] }, 201));
  await plait.append("a", { payload: 1 });
  await plait.appendBatch([{ agent_id: "a", payload: 1 }]);
  await plait.appendBatch([{ agent_id: "a", payload: 1 }], { idempotencyKey: "outbox-1" });
  assert.match(JSON.parse(requests[0].body).idempotency_key, /^auto:[0-9a-f-]{32,36}$/);
  assert.match(requests[1].headers["idempotency-key"], /^auto:[0-9a-f-]{32,36}$/);
  assert.equal(requests[2].headers["idempotency-key"], "outbox-1");
});

for (const [name, response, code] of [
  ["unavailable", respondWithProblem(503, "unavailable"), "outcome_unknown"],
  ["overloaded", respondWithProblem(429, "overloaded"), "outcome_unknown"],
  ["disk_full", respondWithProblem(507, "disk_full"), "outcome_unknown"],
  ["unauthorized", respondWithProblem(401, "unauthorized"), "outcome_unknown"],
  ["forbidden", respondWithProblem(403, "forbidden"), "outcome_unknown"],
  ["a proxy's 404", respondWithJson("<html>", 404), "outcome_unknown"],
  // The server checks the idempotency key first, so this proves that the first attempt wrote nothing.
  ["seq_mismatch", respondWithProblem(409, "seq_mismatch"), "seq_mismatch"],
]) {
  test(`a write whose response is lost and whose retry gets ${name} fails with ${code}`, async (t) => {
    const retryForMs = ["unavailable", "overloaded"].includes(name) ? 500 : undefined;
    const { plait } = await startFixture(t, respondInSequence(dropConnection, response), { retryForMs });
    await assert.rejects(plait.append("a", { payload: 1 }), { code });
  });
}

test("a write with an unknown outcome is not resent after retryForMs", async (t) => {
  const retryForMs = 500;
  const refreshToken = async () => {
    const deadline = performance.now() + retryForMs;
    await waitUntil(() => performance.now() > deadline);
    return "fresh";
  };
  const respond = respondInSequence(dropConnection, respondWithProblem(401, "unauthorized"), respondWithReceipt);
  const { plait, requests } = await startFixture(t, respond, { retryForMs, refreshToken });
  await assert.rejects(plait.append("a", { payload: 1 }), { code: "outcome_unknown" });
  assert.ok(requests.every(({ headers }) => headers.authorization === "Bearer key"));
});

for (const [name, respond, code] of [
  ["a rejection", respondWithProblem(503, "unavailable"), "unavailable"],
  ["a dropped connection", dropConnection, "outcome_unknown"],
  ["a timeout", neverRespond, "outcome_unknown"],
  ["a gateway's JSON error", respondWithProblem(504, "gateway_timeout"), "outcome_unknown"],
  ["a full disk", respondWithProblem(507, "disk_full"), "disk_full"],
  ["an HTML page", respondWithJson("<html>"), "bad_response"],
  ["a redirect", respondWithJson("", 302, { Location: "/elsewhere" }), "bad_response"],
]) {
  test(`a write that always gets ${name} fails with ${code}`, async (t) => {
    const { plait } = await startFixture(t, respond, {
      retryForMs: 0,
      timeoutMs: respond === neverRespond ? 50 : undefined,
    });
    await assert.rejects(plait.append("a", { payload: 1 }), { name: "PlaitError", code });
  });
}

test("a permanent rejection is not retried, and its error has the response's details", async (t) => {
  const { plait, requests } = await startFixture(t, respondWithProblem(409, "seq_mismatch", { seq: 0, index: 2 }));
  const expected = { code: "seq_mismatch", status: 409, seq: 0, index: 2, retryable: false };
  await assert.rejects(plait.appendBatch([{ agent_id: "a", payload: 1 }]), expected);
  assert.equal(requests.length, 1);
});

test("a delete whose first response was lost succeeds, and a delete of a missing resource fails", async (t) => {
  const { plait } = await startFixture(t, respondInSequence(dropConnection, respondWithProblem(404, "not_found")));
  await plait.publications.delete("p");
  await assert.rejects(plait.publications.delete("p"), { code: "not_found" });
});

test("concurrently rejected calls share one token refresh, and a rejection of the new token is final", async (t) => {
  let validToken = "fresh";
  let refreshCount = 0;
  const checkToken = (response, { headers }) =>
    (headers.authorization === `Bearer ${validToken}` ? respondWithJson({}) : respondWithProblem(401, "unauthorized"))(
      response,
    );
  const { plait } = await startFixture(t, checkToken, { refreshToken: () => (refreshCount++, "fresh") });
  await Promise.all(range(1, 5).map(() => plait.keys.me()));
  assert.equal(refreshCount, 1);
  validToken = "another";
  await assert.rejects(plait.keys.me(), { code: "unauthorized" });
});

test("an aborted call rejects with the signal's reason", async (t) => {
  const { plait, requests } = await startFixture(t, neverRespond);
  const controller = new AbortController();
  const call = plait.cluster.get({ signal: controller.signal });
  await waitUntil(() => requests.length === 1);
  controller.abort(new Error("cancelled by the test"));
  await assert.rejects(call, /cancelled by the test/);
});

test("invalid input is rejected before any request is sent", async (t) => {
  const { plait, requests } = await startFixture(t, respondWithReceipt);
  for (const [call, code, message] of [
    [() => new Plait({ urls: "localhost:7475" }), "invalid_value", /not a URL/],
    [() => new Plait({ retryForMs: NaN }), "invalid_value", /retryForMs/],
    [() => plait.append("..", { payload: 1 }), "invalid_value", /not a valid path segment/],
    [() => plait.append("a", {}), "invalid_value", /requires payload/],
    [() => plait.append("a", { payload: { total: 1n } }), "invalid_value", /rawPayload/],
    [() => plait.append("a", { payload: { total: NaN } }), "invalid_value", /NaN/],
    [() => plait.append("a", { payload: [null, { toJSON: () => [1 / 0] }] }), "invalid_value", /Infinity/],
    [() => plait.append("a", { rawPayload: '1,"audience":["x"]' }), "bad_json", /rawPayload/],
    [() => plait.historyPage({ agent: "a", from: new Date("never") }), "invalid_value", /invalid Date/],
    [() => plait.subscribe({ agent: "a", slot: "s" }, () => {}), "invalid_value", /set either publication/],
    [() => plait.subscribe({ publication: "p", publicOnly: true }, () => {}), "invalid_value", /requires slot/],
    [() => plait.subscribe({ agent: "a" }), "invalid_value", /handler/],
  ]) {
    await assert.rejects(async () => call(), { code, message });
  }
  assert.deepEqual(requests, []);
});

test("an error never contains the token", async (t) => {
  const { plait } = await startFixture(t, respondWithReceipt, { token: "secret\nkey" });
  await assert.rejects(plait.keys.me(), (error) => !error.cause && !error.message.includes("secret"));
});

test("history paginates by the scanned position, and preserves every digit", async (t) => {
  const payloads = ['{"id":9007199254740993,"payload":[19.990]}', String.raw`"\\\",\"payload\":}"`];
  const respondWithPage = (texts, n, hasMore) =>
    respondWithJson(`{"records":[${texts}],"cursor":${getCursor(n)},"has_more":${hasMore},"view":"v"}`);
  const lastPage = respondWithPage([encodeRecord(6, payloads[0]), encodeRecord(7, payloads[1])], 9, false);
  const { plait, requests } = await startFixture(t, respondInSequence(respondWithPage([], 5, true), lastPage));
  const rawPayloads = await Array.fromAsync(plait.history({ agent: "a", afterSeq: 0 }), (record) => record.rawPayload);
  assert.deepEqual(rawPayloads, payloads);
  assert.deepEqual(requests[1].query, { after_hlc: String(getCursor(5)), view: "v" });
});

test("a list follows every page, or stops at max", async (t) => {
  const respondWithKeys = (response, { query }) =>
    respondWithJson(query.after ? { keys: [{ id: "b" }] } : { keys: [{ id: "a" }], next: "a" })(response);
  const { plait } = await startFixture(t, respondWithKeys);
  assert.deepEqual(await plait.keys.list(), [{ id: "a" }, { id: "b" }]);
  assert.deepEqual(await plait.keys.list({ max: 1 }), [{ id: "a" }]);
});

test("a producer preserves order within both batch limits, and sends an oversized record in its own batch", async (t) => {
  const { plait, requests } = await startFixture(t, respondWithJson({ records: [] }, 201));
  const producer = plait.producer({ maxBatchRecords: 10, maxBatchBytes: 500 });
  const payloads = range(1, 100).map((n) => (n === 50 ? "é".repeat(300) : n));
  for (const payload of payloads) await producer.send({ agent_id: "a", payload });
  await producer.flush();
  const batches = requests.map(({ body }) => JSON.parse(body).records.map((record) => record.payload));
  assert.deepEqual(batches.flat(), payloads);
  assert.equal(Math.max(...batches.map((batch) => batch.length)), 10);
  assert.equal(batches.find((batch) => batch.includes(payloads[49])).length, 1);
  assert.equal(producer.written, 100);
});

test("after a batch fails, a producer sends no later batch", async (t) => {
  const { plait, requests } = await startFixture(
    t,
    respondInSequence(respondWithJson({}, 201), respondWithProblem(403, "forbidden"), respondWithJson({}, 201)),
  );
  const producer = plait.producer({ maxBatchRecords: 1 });
  await Promise.allSettled(range(1, 5).map((payload) => producer.send({ agent_id: "a", payload })));
  await assert.rejects(producer.flush(), { code: "forbidden" });
  await assert.rejects(producer.send({ agent_id: "a", payload: 6 }), { code: "forbidden" });
  assert.deepEqual([requests.length, producer.written], [2, 1]);
});

test("a burst of calls is sent 64 at a time, and one that is aborted while it queues is never sent", async () => {
  const pendingRequests = [];
  const fetch = (_, { body }) => new Promise((resolve) => pendingRequests.push({ resolve, body: JSON.parse(body) }));
  const plait = new Plait({ fetch });
  const controller = new AbortController();
  const append = (payload) =>
    plait.appendBatch([{ agent_id: "a", payload }], { signal: payload === 100 ? controller.signal : undefined });
  for (const burst of [1, 2]) {
    const outcomes = Promise.allSettled(range(1, 200).map(append));
    await waitUntil(() => pendingRequests.length >= 64);
    controller.abort();
    const sentPayloads = [];
    while (sentPayloads.length < 199) {
      await waitUntil(() => pendingRequests.length === Math.min(64, 199 - sentPayloads.length));
      for (const { resolve, body } of pendingRequests.splice(0)) {
        sentPayloads.push(body.records[0].payload);
        resolve(Response.json({ records: [{ seq: burst, cursor: getCursor(1) }] }));
      }
    }
    assert.deepEqual(sentPayloads, range(1, 200).toSpliced(99, 1));
    assert.equal((await outcomes).filter(({ status }) => status === "rejected").length, 1);
  }
});
