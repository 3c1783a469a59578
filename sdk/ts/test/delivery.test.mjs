// A reader gets every record of its view or an error. These tests use a real node.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { smallRetentionFlags, startCluster, trimThrough, writeNumbers } from "../../../http/console/test/cluster.mjs";
import { waitUntil } from "../../../http/console/test/helpers.mjs";
import { Plait } from "../dist/index.js";

let cluster, plait;

before(async () => ({ plait } = cluster = await startCluster(1, ...smallRetentionFlags)));
after(() => cluster?.close());

/** Subscribes until it has caught up. Returns the closed subscription, and the payloads that it delivered. */
async function readToHead(client, options) {
  const payloads = [];
  const subscription = client.subscribe(options, (record) => payloads.push(record.payload));
  await subscription.caughtUp();
  await subscription.close();
  return { subscription, payloads };
}

async function createClient(rights) {
  const { token } = await plait.keys.create({ name: "test", ...rights });
  return new Plait({ urls: cluster.urls, token });
}

// This test runs first, while the log is empty.
test("a cursor from an empty log expires, and a read from earliest then reports truncated", async () => {
  await plait.publications.create({ name: "trimmed", agents: ["trimmed"] });
  const sources = [{ agent: "trimmed" }, { publication: "trimmed" }];
  const savedSources = [];
  for (const source of sources) {
    const page = await plait.historyPage(source);
    const { subscription } = await readToHead(plait, source);
    assert.deepEqual([page.truncated, subscription.truncated], [undefined, false]);
    savedSources.push(...[page, subscription].map(({ cursor, view }) => ({ ...source, from: cursor, view })));
  }
  await trimThrough(plait, (await writeNumbers(plait, "trimmed", 1, 5)).at(-1).cursor);

  for (const source of savedSources) {
    await assert.rejects(Array.fromAsync(plait.history(source)), { code: "cursor_expired" });
    await assert.rejects(readToHead(plait, source), { code: "cursor_expired" });
  }
  for (const source of sources) assert.equal((await plait.historyPage(source)).truncated, true);
  for (const source of [...sources, { publication: "trimmed", slot: "new" }]) {
    assert.equal((await readToHead(plait, source)).subscription.truncated, true);
  }
});

test("a slot with view_changed fails every subscription until a seek", async () => {
  await plait.publications.create({ name: "widened", agents: ["first"] });
  await plait.append("added", { payload: "older" });
  await plait.append("first", { payload: "first" });
  const consumer = await createClient({ consume: ["widened"] });
  const [accepted, rewound] = ["accepted", "rewound"].map((slot) => ({ publication: "widened", slot }));
  await readToHead(consumer, rewound);
  const subscription = consumer.subscribe(accepted, () => {});
  const rejection = assert.rejects(subscription.done, { code: "view_changed" });
  await subscription.caughtUp();
  await plait.publications.update("widened", { agents: ["first", "added"] });
  await rejection;

  for (const source of [accepted, accepted, rewound]) {
    await assert.rejects(readToHead(consumer, source), { code: "view_changed", message: /acceptView/ });
  }
  await plait.append("added", { payload: "newer" });
  assert.equal((await consumer.slots.acceptView("widened", "accepted")).view_changed, false);
  assert.deepEqual((await readToHead(consumer, accepted)).payloads, ["newer"]);
  await plait.slots.seek("widened", (await consumer.slots.get("widened", "rewound")).id, "earliest");
  assert.deepEqual((await readToHead(consumer, rewound)).payloads, ["older", "first", "newer"]);
});

test("a slot's subscription continues when an agent without earlier records is added", async () => {
  await plait.publications.create({ name: "growing", agents: ["present"] });
  const payloads = [];
  const subscription = plait.subscribe({ publication: "growing", slot: "s" }, ({ payload }) => payloads.push(payload));
  await subscription.caughtUp();
  await plait.publications.update("growing", { agents: ["present", "future"] });
  await plait.append("future", { payload: 1 });
  await waitUntil(() => payloads.length > 0);
  await subscription.close();
  await subscription.done;
  assert.deepEqual(payloads, [1]);
});

test("a slot without a party stops at a record with an audience, unless it is public_only", async () => {
  await plait.publications.create({ name: "mixed", agents: ["mixed"] });
  const records = [{ payload: 1 }, { payload: 2, audience: ["acme"] }, { payload: 3 }];
  await plait.appendBatch(records.map((record) => ({ agent_id: "mixed", ...record })));
  const consumer = await createClient({ consume: ["mixed"] });
  const strictSource = { publication: "mixed", slot: "strict" };
  for (let attempt = 0; attempt < 2; attempt++) {
    await assert.rejects(readToHead(consumer, strictSource), { code: "party_required", retryable: false });
  }
  assert.equal((await consumer.slots.update("mixed", "strict", { public_only: true })).public_only, true);
  assert.deepEqual((await readToHead(consumer, strictSource)).payloads, [3]);
  assert.deepEqual((await readToHead(plait, { publication: "mixed", slot: "a", publicOnly: true })).payloads, [1, 3]);

  const allPartiesSource = { publication: "mixed", slot: "all" };
  assert.deepEqual((await readToHead(plait, allPartiesSource)).payloads, [1, 2, 3]);
  await assert.rejects(readToHead(plait, { ...allPartiesSource, publicOnly: true }), { code: "view_changed" });
});

test("an admin's subscription by name leaves a tenant's slot unchanged, and one by id reads it", async () => {
  await plait.publications.create({ name: "shared", agents: ["shared"] });
  await plait.append("shared", { payload: 1, audience: ["acme"] });
  const tenant = await createClient({ consume: ["shared"], party: "acme" });
  const { id, generation } = await tenant.slots.create("shared", { name: "main", ack: "auto" });
  const sourceByName = { publication: "shared", slot: "main" };
  await assert.rejects(readToHead(plait, sourceByName), { code: "slot_id_required" });
  assert.partialDeepStrictEqual(await tenant.slots.get("shared", id), { ack: "auto", generation, lag_records: 1 });

  assert.deepEqual((await readToHead(tenant, sourceByName)).payloads, [1]);
  await plait.append("shared", { payload: 2, audience: ["acme"] });
  assert.deepEqual((await readToHead(plait, { ...sourceByName, slot: id })).payloads, [2]);
});

test("a subscription resumes after a stream that ends without its last chunk", async () => {
  const seqs = [];
  const subscription = plait.subscribe({ agent: "restarted" }, ({ seq }) => seqs.push(seq));
  for (const [index, stopNode] of [cluster.stop, cluster.kill].entries()) {
    await waitUntil(() => subscription.connected);
    await stopNode(0);
    await cluster.start(0);
    await plait.append("restarted", { payload: index });
    await waitUntil(() => seqs.length > index);
  }
  await subscription.close();
  assert.deepEqual(seqs, [1, 2]);
});
