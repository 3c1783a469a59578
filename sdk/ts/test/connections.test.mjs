// The SDK's use of Node's fetch with default options: its protocol over TLS, and its timeouts.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { after, before, test } from "node:test";
import { startCluster } from "../../../http/console/test/cluster.mjs";
import { range, waitUntil } from "../../../http/console/test/helpers.mjs";
import { Plait } from "../dist/index.js";
import { getCursor, neverRespond, respondWithJson, startFakeNode } from "./fake-node.mjs";

let cluster;

before(async () => (cluster = await startCluster(1, "--tls")));
after(() => cluster?.close());

/** Forwards TCP to the node. After `dropTraffic`, the connections open at that time stay open and forward nothing. */
async function startProxy(t) {
  const sockets = [];
  const server = createServer((client) => {
    const upstream = connect(new URL(cluster.urls[0]).port, "127.0.0.1");
    for (const socket of [client, upstream]) sockets.push(socket.on("error", () => socket.destroy()));
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return {
    url: `https://127.0.0.1:${server.address().port}`,
    dropTraffic: () => sockets.forEach((socket) => socket.unpipe().resume()),
  };
}

test("over TLS, appends succeed while 50 subscriptions are backlogged", async (t) => {
  const plait = new Plait({ urls: cluster.urls, token: cluster.key });
  await plait.appendBatch(range(1, 2000).map(() => ({ agent_id: "backlog", payload: "x".repeat(1000) })));
  const unblocked = Promise.withResolvers();
  let blockedCount = 0;
  const blockHandler = () => (blockedCount++, unblocked.promise);
  const subscriptions = range(1, 50).map(() => plait.subscribe({ agent: "backlog", queueSize: 1 }, blockHandler));
  t.after(() => {
    unblocked.resolve();
    return Promise.all(subscriptions.map((subscription) => subscription.close()));
  });
  await waitUntil(() => blockedCount === 50);
  // Unread stream data fills the receive buffers during these round trips.
  for (const seq of range(1, 100)) assert.equal((await plait.append("live", { payload: seq })).seq, seq);
});

test("over TLS, the retry of an append does not reuse a connection that drops traffic", async (t) => {
  const proxy = await startProxy(t);
  const plait = new Plait({ urls: proxy.url, token: cluster.key });
  await plait.append("silent", { payload: 1 });
  proxy.dropTraffic();
  assert.equal((await plait.append("silent", { payload: 2 })).seq, 2);
});

test("a long poll outlasts the header timeout of Node's fetch", async (t) => {
  const { url, requests } = await startFakeNode(t, neverRespond);
  // The default dispatcher is replaced by one that differs only in its header timeout, which is otherwise 300 s.
  const symbol = Symbol.for("undici.globalDispatcher.2");
  const original = globalThis[symbol];
  globalThis[symbol] = new original.constructor({ headersTimeout: 1 });
  t.after(() => (globalThis[symbol] = original));

  const page = new Plait({ urls: url }).historyPage({ agent: "a", waitMs: 300_000 });
  await waitUntil(() => requests.length === 1);
  await assert.rejects(fetch(url), (error) => error.cause.code === "UND_ERR_HEADERS_TIMEOUT");
  const [pollRequest] = requests;
  assert.equal(pollRequest.response.destroyed, false);
  respondWithJson({ records: [], cursor: getCursor(0), has_more: false, view: "v" })(pollRequest.response);
  assert.deepEqual((await page).records, []);
  assert.equal(requests.length, 2);
});
