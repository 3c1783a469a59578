// The driver through which the scenarios in sdk/conformance run this SDK. The README there defines the protocol.

import { createInterface } from "node:readline";
import { Plait } from "../dist/index.js";

let client;
let subscription;
let releaseHandler = () => {};

const writeMessage = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
const encodeError = (error) => ({
  code: typeof error.code === "string" ? error.code : error.name,
  message: error.message,
});
const getPosition = ({ cursor, view }) => ({ cursor, view });
const omitRawPayload = (record) => ({ ...record, rawPayload: undefined });
const parseSource = ({ publication, slot, agent, from, after_seq, select, view, compact }) => {
  return { publication, slot, agent, from, afterSeq: after_seq, select, view, compact };
};

const operations = {
  connect({ urls, token, refresh_token, timeout_ms, retry_for_ms }) {
    const refreshToken = refresh_token === undefined ? undefined : () => refresh_token;
    client = new Plait({ urls, token, refreshToken, timeoutMs: timeout_ms, retryForMs: retry_for_ms });
  },
  append: ({ agent, record }) => client.append(agent, record),
  async append_each({ records }) {
    const appendRecord = ({ agent_id, ...record }) =>
      client.append(agent_id, record).catch((error) => ({ error: encodeError(error) }));
    return { outcomes: await Promise.all(records.map(appendRecord)) };
  },
  get_by_key: ({ agent, key }) => client.getRecordByKey(agent, key),
  match: async ({ agent }) => ({ count: (await client.agents.list({ match: agent })).length }),
  batch: async ({ records }) => ({ count: (await client.appendBatch(records)).length }),
  delete: ({ agent, record_id }) => client.deleteRecord(agent, record_id),
  async produce({ agent, count, max_batch_records }) {
    const producer = client.producer({ maxBatchRecords: max_batch_records });
    for (let n = 1; n <= count; n++) await producer.send({ agent_id: agent, payload: { n } });
    await producer.flush();
  },
  async history(command) {
    const records = [];
    for await (const record of client.history({
      ...parseSource(command),
      limit: command.limit,
      newestFirst: command.newest_first,
    })) {
      records.push(omitRawPayload(record));
    }
    return { records };
  },
  subscribe(command) {
    const handlerReleased = new Promise((resolve) => (releaseHandler = resolve));
    const options = {
      ...parseSource(command),
      publicOnly: command.public_only,
      queueSize: command.queue_size,
      failOnOverflow: command.fail_on_overflow,
      ackIntervalMs: command.ack_interval_ms,
      onCheckpoint: (checkpoint) => writeMessage({ event: "checkpoint", ...checkpoint }),
    };
    const handler = (record) => {
      if (record.seq === command.fail_at_seq) throw new Error(`injected handler failure at seq ${record.seq}`);
      writeMessage({ event: "record", record: omitRawPayload(record) });
      return record.seq === command.hold_at_seq ? handlerReleased : undefined;
    };
    try {
      const newSubscription = (subscription = client.subscribe(options, handler));
      const reportEnded = (error) =>
        writeMessage({ event: "ended", ...getPosition(newSubscription), error: error && encodeError(error) });
      newSubscription.done.then(reportEnded, reportEnded);
    } catch (error) {
      writeMessage({ event: "ended", error: encodeError(error) });
    }
  },
  async caught_up() {
    await subscription.caughtUp();
    return getPosition(subscription);
  },
  release: () => releaseHandler(),
  async close() {
    await subscription.close();
    return getPosition(subscription);
  },
};

async function runCommand(command) {
  try {
    writeMessage({ id: command.id, result: (await operations[command.op](command)) ?? {} });
  } catch (error) {
    writeMessage({ id: command.id, error: encodeError(error) });
  }
}

for await (const line of createInterface({ input: process.stdin })) void runCommand(JSON.parse(line));
process.exit(0);
