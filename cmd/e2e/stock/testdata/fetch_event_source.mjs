// Prints the payload of each record in the stream at argv[2], and "ended" when the library stops.

import { fetchEventSource } from "@microsoft/fetch-event-source";

// The library is written for browsers.
globalThis.window = globalThis;
globalThis.document = new EventTarget();

await fetchEventSource(process.argv[2], {
  headers: { Authorization: `Bearer ${process.env.PLAIT_KEY}` },
  onmessage({ event, data }) {
    if (event === "record.written") console.log(JSON.parse(data).payload);
  },
});
console.log("ended");
