// This program runs against the TypeScript SDK of the first release.
import { Plait } from "@plaitlog/plait";

// The name of the agent, the publication, the slot and the key.
const name = "ts";
const createClient = (token) => new Plait({ urls: process.env.PLAIT_URL, token });
const createRecord = (payload) => ({ agent_id: name, payload });
const joinPayloads = async (records) => (await Array.fromAsync(records, (record) => record.payload)).join(" ");
const getErrorCode = (request) => request.catch((error) => error.code);

setTimeout(() => {
  throw new Error("timeout after 60 s");
}, 60_000).unref();

const admin = createClient(process.env.PLAIT_KEY);
await admin.publications.create({ name, agents: [name] });
const key = await admin.keys.create({ name, write: [name], read: [name], consume: [name] });
const client = createClient(key.token);

await client.append(name, { payload: 1 });
const appendBatch = () => client.appendBatch([2, 3, 4].map(createRecord), { idempotencyKey: "ts-batch" });
const receipts = await appendBatch();
console.log(`resend deduplicated: ${(await appendBatch())[2].record_id === receipts[2].record_id}`);
const producer = client.producer();
await producer.send(createRecord(5));
await producer.flush();

const pages = await Array.fromAsync(client.historyPages({ publication: name, limit: 2 }));
console.log(`pages: ${pages.filter((page) => page.records.length > 0).length}`);
console.log(`history: ${await joinPayloads(client.history({ agent: name }))}`);

const received = [];
const receivedLast = Promise.withResolvers();
const subscription = client.subscribe({ publication: name, slot: name }, (record) => {
  received.push(record);
  if (record.seq === 6) receivedLast.resolve();
});
await subscription.caughtUp();
await client.append(name, { payload: 6 });
await Promise.race([receivedLast.promise, subscription.done]);
await subscription.close();
console.log(`subscription: ${await joinPayloads(received)}`);
console.log(`lag after close: ${(await client.slots.get(name, name)).lag_records}`);

const { generation } = await admin.slots.seek(name, name, "earliest");
await client.slots.ack(name, name, { cursor: receipts[2].cursor, generation });
const page = await client.historyPage({ publication: name, slot: name });
console.log(`after seek and ACK: ${await joinPayloads(page.records)}`);

const session = await client.sessions.create({ consume: [name] });
console.log(`session history: ${await joinPayloads(createClient(session.token).history({ publication: name }))}`);
console.log(`members: ${(await admin.cluster.get()).members.length}`);
await admin.slots.delete(name, name);
await admin.publications.delete(name);
console.log(`deleted publication: ${await getErrorCode(admin.publications.get(name))}`);
await admin.keys.delete(key.id);
console.log(`revoked key: ${await getErrorCode(client.keys.me())}`);
