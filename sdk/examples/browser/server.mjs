// The backend of the chat page. It holds the key, writes the messages, and issues each visitor a session that can only
// watch one publication. See README.md for how to run it.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { isPlaitError, Plait } from "@plaitlog/plait";
import { build } from "esbuild";

const { PLAIT_URL = "http://127.0.0.1:7475", PLAIT_KEY, PORT = "8080" } = process.env;
// The name of both the agent and the publication that covers it.
const roomName = "room.lobby";
const maxMessageBytes = 4096;

if (!PLAIT_KEY) {
  console.error(`Set PLAIT_KEY to a key that may watch and write ${roomName}.`);
  process.exit(2);
}

const plait = new Plait({ urls: PLAIT_URL, token: PLAIT_KEY });
await plait.publications.get(roomName).catch((error) => {
  if (!isPlaitError(error, "not_found")) throw error;
  return plait.publications.create({ name: roomName, agents: [roomName] });
});

const indexHtml = await readFile(join(import.meta.dirname, "index.html"));
const { outputFiles } = await build({
  entryPoints: [join(import.meta.dirname, "page.ts")],
  bundle: true,
  format: "esm",
  define: { PLAIT_URL: JSON.stringify(PLAIT_URL), ROOM: JSON.stringify(roomName) },
  write: false,
});

// A real backend authenticates the visitor before both POST routes.
async function handleRequest(request) {
  switch (`${request.method} ${request.url}`) {
    case "GET /":
      return [200, "text/html", indexHtml];
    case "GET /page.js":
      return [200, "text/javascript", outputFiles[0].text];
    case "POST /session": {
      // With the visitor as its `party`, the session would also get the messages whose audience names that visitor.
      const session = await plait.sessions.create({ watch: [roomName], ttl_s: 600 });
      return [200, "text/plain", session.token];
    }
    case "POST /messages":
      if (!(Number(request.headers["content-length"]) <= maxMessageBytes)) {
        return [413, "text/plain", `Content-Length must be at most ${maxMessageBytes}`];
      }
      await plait.append(roomName, { payload: { text: await text(request) } });
      return [200, "text/plain", ""];
    default:
      return [404, "text/plain", "Not found"];
  }
}

const server = createServer(async (request, response) => {
  const [status, contentType, body] = await handleRequest(request).catch((error) => {
    console.error(error.message);
    return [502, "text/plain", "The request to Plait failed"];
  });
  response.writeHead(status, { "Content-Type": `${contentType}; charset=utf-8` }).end(body);
});
server.listen(Number(PORT), "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
