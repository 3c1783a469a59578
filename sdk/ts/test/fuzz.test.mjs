// Reads random logs under random faults. SEED=n repeats one run, and RUNS=n sets the number of runs.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { range } from "../../../http/console/test/helpers.mjs";
import { isPlaitError, Plait } from "../dist/index.js";
import { decodeRecord, decodeRecords } from "../dist/record.js";
import {
  encodeCheckpoint,
  encodeClosed,
  encodeColumns,
  encodeEvent,
  encodeReady,
  encodeRecord,
  getCursor,
} from "./fake-node.mjs";

const { SEED, RUNS = 200 } = process.env;
const firstSeed = Number(SEED ?? 1);

function createRandom(seed) {
  const nextInt = (n) => {
    seed = (seed + 0x9e3779b9) | 0;
    let x = Math.imul(seed ^ (seed >>> 16), 0x21f0aaad);
    x = Math.imul(x ^ (x >>> 15), 0x735a2d97);
    return ((x ^ (x >>> 15)) >>> 0) % n;
  };
  return { nextInt, pick: (...choices) => choices[nextInt(choices.length)] };
}

const scalars = ["null", "9007199254740993", "19.990", "-0", "1e400", String.raw`"\u2028"`].concat(
  ["é😀\ufeff", "\n\ndata: x\r\n", ',"payload":', "\\", '"}', "x".repeat(300)].map((text) => JSON.stringify(text)),
);

function generatePayload(random, depth = 0) {
  const generateChild = () => generatePayload(random, depth + 1);
  if (depth > 2 || random.nextInt(2)) return random.pick(...scalars);
  return random.nextInt(2)
    ? `[${generateChild()},${generateChild()}]`
    : `{"cursor":${generateChild()},"payload":${generateChild()}}`;
}

/** A model of a node: a log in which undefined is a filtered-out record, and one explicit slot. */
class NodeModel {
  slot = {
    id: "slot_0000000000000001",
    publication_id: "p",
    ack: "explicit",
    select: null,
    party: null,
    generation: 0,
    seeks: 0,
  };
  ackedSeq = 0;

  constructor(random, corrupt) {
    this.random = random;
    this.corrupt = corrupt;
    this.remainingFaults = random.nextInt(6);
    this.log = range(1, 1 + random.nextInt(60)).map(() => (random.nextInt(5) ? generatePayload(random) : undefined));
  }

  fetch = async (url, { body, signal }) => {
    const { pathname, searchParams } = new URL(url);
    if (pathname.endsWith("/ack")) {
      const { cursor, generation } = JSON.parse(body);
      this.onAck(cursor);
      if (generation < this.slot.generation) return Response.json({ code: "superseded", detail: "" }, { status: 409 });
      this.ackedSeq = Math.max(this.ackedSeq, cursor - getCursor(0));
    }
    if (!pathname.endsWith("/stream")) return Response.json(this.slot);
    const fault =
      this.remainingFaults-- > 0
        ? this.random.pick("truncate", "truncate", "reset", "closed", "garbage", "502")
        : undefined;
    if (fault === "502") return new Response("Bad Gateway", { status: 502 });
    const afterSeq = searchParams.has("slot") ? this.ackedSeq : searchParams.get("after_hlc") - getCursor(0);
    const bytes = this.corrupt(this.#encodeStream(afterSeq, fault));
    return new Response(this.#splitIntoChunks(bytes, fault, signal), {
      headers: { "Content-Type": "text/event-stream" },
    });
  };

  #encodeStream(afterSeq, fault) {
    const { random, log } = this;
    const frames = [encodeReady(afterSeq, { generation: ++this.slot.generation })];
    for (let n = afterSeq + 1, rows = []; n <= log.length; n++) {
      if (log[n - 1] !== undefined) rows.push({ seq: n, payload: log[n - 1] });
      if (n < log.length && random.nextInt(2)) continue;
      if (rows.length > 0)
        frames.push(`id: ${getCursor(rows.at(-1).seq)}\n${encodeEvent("records", encodeColumns(rows.splice(0)))}`);
      if (random.nextInt(4) === 0)
        frames.push(
          random.pick(encodeCheckpoint(n, false), encodeEvent("heartbeat", {}), encodeEvent("new", 1), ":\n\n"),
        );
    }
    frames.push(encodeCheckpoint(log.length));
    if (fault === "closed") frames.splice(random.nextInt(frames.length), Infinity, encodeClosed("shutdown", true));
    if (fault === "garbage") frames.splice(random.nextInt(frames.length), 1, "<html>\n\n");
    const bytes = Buffer.from(
      random.pick("", "\ufeff") + frames.join("").replaceAll("\n", random.pick("\n", "\n", "\r\n")),
    );
    return fault === "truncate" || fault === "reset" ? bytes.subarray(0, random.nextInt(bytes.length)) : bytes;
  }

  #splitIntoChunks(bytes, fault, signal) {
    const maxChunkBytes = this.random.pick(8, 100, 100_000);
    let offset = 0;
    return new ReadableStream({
      start: (controller) => signal.addEventListener("abort", () => controller.error(signal.reason)),
      pull: (controller) => {
        if (offset < bytes.length)
          controller.enqueue(bytes.subarray(offset, (offset += 1 + this.random.nextInt(maxChunkBytes))));
        else if (fault === "reset") controller.error(new Error("reset"));
        else controller.close();
      },
    });
  }
}

async function consumeLog(random, model) {
  const slot = random.pick("s", undefined);
  const options = {
    publication: "p",
    slot,
    from: getCursor(0),
    view: "v",
    queueSize: random.pick(1, 3, 4096),
    ackIntervalMs: 0,
  };
  const delivered = [];
  const violations = [];
  let activeCallbackCount = 0;
  const runCallback = (cursor) => {
    if (activeCallbackCount++ > 0) violations.push("two callbacks ran concurrently");
    if (subscription.cursor > cursor) violations.push(`the cursor passed ${cursor} before its callback`);
    return random.nextInt(4) ? activeCallbackCount-- : setImmediate().then(() => activeCallbackCount--);
  };
  const onCheckpoint = ({ cursor }) => runCallback(cursor);
  const subscription = new Plait({ fetch: model.fetch }).subscribe({ ...options, onCheckpoint }, (record) => {
    delivered.push(record);
    return runCallback(record.cursor - 1);
  });
  model.onAck = (cursor) =>
    cursor > subscription.cursor && violations.push(`${cursor} was acknowledged before its callback`);
  const error = await subscription.caughtUp().catch((error) => error);
  await subscription.close();
  assert.deepEqual(violations, []);
  return { delivered, error, cursor: subscription.cursor };
}

/** Runs the seeds concurrently, since each spends most of its time in backoff. */
async function forEachSeed(t, runSeed) {
  const seeds = range(firstSeed, firstSeed + (SEED ? 1 : Number(RUNS)) - 1);
  t.diagnostic(`seeds ${seeds[0]} to ${seeds.at(-1)}`);
  const runWorker = async () => {
    for (let seed; (seed = seeds.shift()) !== undefined;) {
      await runSeed(createRandom(seed)).catch((cause) =>
        Promise.reject(new Error(`SEED=${seed}: ${cause.message}`, { cause })),
      );
    }
  };
  await Promise.all(range(1, 100).map(runWorker));
}

test("however a stream is split or truncated, each record arrives once, in order, with its exact text", (t) =>
  forEachSeed(t, async (random) => {
    const model = new NodeModel(random, (bytes) => bytes);
    const { delivered, error, cursor } = await consumeLog(random, model);
    assert.ifError(error);
    assert.deepEqual(
      delivered.map((record) => [record.seq, record.rawPayload, record.payload]),
      model.log.flatMap((text, i) => (text === undefined ? [] : [[i + 1, text, JSON.parse(text)]])),
    );
    assert.equal(cursor, getCursor(model.log.length));
  }));

test("corrupt bytes cause a typed error or a reconnect, and never a duplicate", (t) =>
  forEachSeed(t, async (random) => {
    let remainingCorruptions = 3;
    const model = new NodeModel(random, (bytes) => {
      // A changed digit is a different valid stream, which no client can detect.
      const offset = random.nextInt(bytes.length || 1);
      if (remainingCorruptions-- > 0 && !/\d/.test(String.fromCharCode(bytes[offset])))
        bytes[offset] = random.pick(0, 10, 13, 34, 58, 255);
      return bytes;
    });
    const { delivered, error } = await consumeLog(random, model);
    if (error) assert.ok(isPlaitError(error, "bad_response"), error);
    assert.ok(delivered.every((record, i) => i === 0 || record.cursor > delivered[i - 1].cursor));
  }));

test("a records event decodes to the same records as their JSON objects", (t) =>
  forEachSeed(t, async (random) => {
    const streamIds = random.pick({}, { publication_id: "pub_1" }, { publication_id: "pub_1", slot_id: "slot_1" });
    const pickLabel = () => random.pick(undefined, undefined, "key", "é😀", 'a"b', "\\", ',"type":"x"', "x".repeat(40));
    const rows = range(1, 1 + random.nextInt(8)).map((seq) => ({
      seq: 3 * seq + random.nextInt(3),
      key: pickLabel(),
      type: pickLabel(),
      extra: random.pick(
        undefined,
        undefined,
        { audience: ["acme", ',"payload":'], flags: 0 },
        { flags: 2, deletes: "r" },
      ),
      payload: generatePayload(random),
    }));
    const expected = rows.map(({ seq, key, type, extra, payload }) => ({
      ...decodeRecord(encodeRecord(seq, payload)),
      ...JSON.parse(JSON.stringify({ ...streamIds, key, type, ...extra })),
    }));
    const text = encodeColumns(rows);
    assert.deepEqual(decodeRecords(text, streamIds), expected);
    assert.throws(() => decodeRecords(text.slice(0, -1), streamIds), { code: "bad_response" });
    assert.throws(() => decodeRecords(text.replace('"seq":[', '"seq":[1,'), streamIds), { code: "bad_response" });
  }));
