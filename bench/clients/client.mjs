// Runs one TypeScript SDK job, and prints its item count and elapsed nanoseconds.

import { readFileSync } from "node:fs";

const [name, job, argument] = process.argv.slice(2);
const { Plait } = await import(process.env.SDK_MODULE || "../../sdk/ts/dist/index.js");
const client = new Plait({ urls: [process.env.PLAIT_URL], token: process.env.PLAIT_KEY });
const lines = job === "produce" || job === "append" ? readFileSync(process.env.PAYLOADS, "utf8").split("\n") : [];
const payloads = lines.slice(0, argument).map((line) => JSON.parse(line));
let itemCount = 0;

function checkRecord(record) {
  if (record.seq !== ++itemCount || !record.payload.order) {
    throw new Error(`invalid record: seq=${record.seq} expected_seq=${itemCount} order=${record.payload.order}`);
  }
}

const jobs = {
  async produce() {
    const producer = client.producer();
    for (; itemCount < payloads.length; itemCount++)
      await producer.send({ agent_id: name, payload: payloads[itemCount] });
    await producer.flush();
  },
  async append() {
    const runWorker = async () => {
      while (itemCount < payloads.length) await client.append(name, { payload: payloads[itemCount++] });
    };
    await Promise.all(Array.from({ length: 256 }, runWorker));
  },
  async consume() {
    const ackIntervalMs = argument === "eager" ? 0 : undefined;
    const subscription = client.subscribe({ publication: "feed", slot: name, ackIntervalMs }, checkRecord);
    await subscription.caughtUp();
    await subscription.close();
  },
  async history() {
    for await (const record of client.history({ publication: "feed" })) checkRecord(record);
  },
  async subscribe() {
    const openSubscription = (_, i) => client.subscribe({ publication: `p${i}`, slot: name }, () => itemCount++);
    const subscriptions = Array.from({ length: Number(argument) }, openSubscription);
    await Promise.all(subscriptions.map((subscription) => subscription.caughtUp()));
    await Promise.all(subscriptions.map((subscription) => subscription.close()));
  },
  agents: async () => (itemCount = (await client.agents.list()).length),
  slots: async () => (itemCount = (await client.slots.list()).length),
};

// Node loads its HTTP client on the first request; exclude that from the measurement.
await (await fetch(`${process.env.PLAIT_URL}/healthz`)).text();
const start = process.hrtime.bigint();
await jobs[job]();
console.log(`${itemCount} ${process.hrtime.bigint() - start}`);
