// Follows a module that defines append. Reads each writer's records from standard input, and prints the records per second.
/* global append */

import { json } from "node:stream/consumers";

const queues = await json(process.stdin);
const writeAll = (lists) =>
  Promise.all(
    lists.map(async (records) => {
      for (const [agent, payload] of records) await append(agent, payload);
    }),
  );

// The first fifth warms up the connections and the compiler.
await writeAll(queues.map((records) => records.splice(0, records.length / 5)));
const start = performance.now();
await writeAll(queues);
console.log(String((queues.flat().length * 1000) / (performance.now() - start)));
process.exit();
