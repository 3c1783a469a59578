// Tests each typed method against a real node. sdk/conformance covers delivery during node failures.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { repositoryRoot, startCluster } from "../../../http/console/test/cluster.mjs";
import { Plait } from "../dist/index.js";

let cluster, plait;

before(async () => ({ plait } = cluster = await startCluster(1)));
after(() => cluster?.close());

test("the README's example runs as written", async () => {
  const [, example] = /```js\n(.*?)```/s.exec(await readFile(new URL("../README.md", import.meta.url), "utf8"));
  const env = { PLAIT_URL: cluster.urls[0], PLAIT_KEY: cluster.key };
  const args = ["--input-type=module", "--eval", example];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env, cwd: repositoryRoot });
  assert.equal(stdout, "ord_123 { total: 4999 }\n");
  assert.equal((await plait.slots.get("order-events", "billing")).lag_records, 0);
});

test("records are written, read back with exact digits, and deleted", async () => {
  const rawPayload = '{"id":9007199254740993,"price":19.990}';
  const { record_id, cursor } = await plait.append("a:1", { rawPayload, expect_seq: 0 });
  assert.equal((await plait.getRecord("a:1", record_id)).rawPayload, rawPayload);
  assert.deepEqual(await plait.agents.get("a:1"), { agent_id: "a:1", seq: 1, cursor });
  assert.ok((await plait.agents.list()).some((agent) => agent.agent_id === "a:1"));

  const nextPage = plait.historyPage({ agent: "a:1", afterSeq: 1, waitMs: 20_000 });
  await plait.deleteRecord("a:1", record_id);
  const [tombstone] = (await nextPage).records;
  assert.deepEqual([tombstone.deletes, tombstone.payload], [record_id, null]);

  const appendBatch = () => plait.appendBatch([{ agent_id: "a:1", payload: 1 }], { idempotencyKey: "clé ☃" });
  assert.deepEqual(await appendBatch(), await appendBatch());
});

test("publications and slots are managed under any name", async () => {
  const name = "a/b c?é%";
  const { id } = await plait.publications.create({ name, agents: ["b"] });
  const { cursor } = await plait.append("b", { payload: { n: 1 } });
  assert.equal((await plait.publications.update(name, { agents: null })).agents, null);
  assert.ok((await plait.publications.list()).some((publication) => publication.id === id));

  const select = '{"where":{"n":[1,9007199254740993]}}';
  const slot = await plait.slots.create(name, { name, select, cursor_hlc: new Date(0) });
  assert.match(slot.rawSelect, /9007199254740993/);
  assert.deepEqual(
    (await plait.slots.list({ publication: id })).map((slot) => slot.rawSelect),
    [slot.rawSelect],
  );
  await assert.rejects(plait.slots.create(name, { name }), { code: "name_taken", id: slot.id });
  assert.equal((await plait.slots.ack(name, name, { cursor })).acked_hlc, cursor);
  assert.equal((await plait.slots.update(name, name, { ack: "auto" })).ack, "auto");
  assert.equal((await plait.slots.seek(name, name, "latest")).seeks, 1);
  await plait.slots.delete(name, name);
  await assert.rejects(plait.slots.get(name, name), { code: "not_found" });
  await plait.publications.delete(name);
  await assert.rejects(plait.publications.get(id), { code: "not_found" });
});

test("keys and sessions are created and revoked", async () => {
  const { id, token } = await plait.keys.create({ name: "writer", write: ["c"], party: "acme" });
  assert.equal((await plait.keys.get(id)).party, "acme");
  const writer = new Plait({ urls: cluster.urls, token });
  await assert.rejects(writer.keys.list(), { code: "forbidden" });

  const session = await writer.sessions.create({ write: ["c"] });
  const sessionClient = new Plait({ urls: cluster.urls, token: session.token });
  assert.equal((await sessionClient.keys.me()).parent_id, id);
  await writer.sessions.delete(session.id);
  await assert.rejects(sessionClient.keys.me(), { code: "unauthorized" });
  await plait.keys.delete(id);
  await assert.rejects(writer.keys.me(), { code: "unauthorized" });
});

test("a key gets each right, and a cascade revokes the keys that it created", async () => {
  const { id: publicationId } = await plait.publications.create({ name: "watched" });
  const rights = { watch: [publicationId], slots: ["web-*"], erase: ["a*"], monitor: true, any_audience: true };
  for (const cascade of [false, true]) {
    const parent = await plait.keys.create({ name: "parent", admin: true });
    const parentClient = new Plait({ urls: cluster.urls, token: parent.token });
    const child = await parentClient.keys.create({ name: "child", party: "acme", ...rights });
    assert.partialDeepStrictEqual(child, { ...rights, made_by: parent.id });
    await plait.keys.delete(parent.id, { cascade });
    assert.equal(
      (await plait.keys.list()).some(({ id }) => id === child.id),
      !cascade,
    );
  }
});

test("the cluster returns its status and a backup", async () => {
  const expected = { leader: "node1", feature_level: 2, expired_slot_count: 0, members: [{ feature_level: 2 }] };
  assert.partialDeepStrictEqual(await plait.cluster.get(), expected);
  await assert.rejects(plait.cluster.removeMember("nobody"), { code: "not_found" });
  assert.ok((await buffer(await plait.cluster.backup())).length > 0);
});
