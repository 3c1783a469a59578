import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempDisposable, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { encodeCheckpoint, encodeReady, encodeRecordEvents, respondWithStream, startFakeNode } from "./fake-node.mjs";

const { resolve } = createRequire(import.meta.url);
const sdkDirectory = dirname(import.meta.dirname);

const buildProgram = (url) => `
import { Plait, type PlaitRecord } from "@plaitlog/plait";

const plait = new Plait({ urls: "${url}" });
const subscription = plait.subscribe({ agent: "a", view: "v" }, (record: PlaitRecord<{ n: number }>) => {
  console.log(record.payload.n.toFixed(1));
});
await subscription.caughtUp();
await subscription.close();

// @ts-expect-error A strand has no slots.
export const subscribeToStrandSlot = () => plait.subscribe({ agent: "a", slot: "s" }, () => {});
`;

test("the tarball installs in a new project, type-checks there, runs, and lets the process exit", async (t) => {
  await using projectDirectory = await mkdtempDisposable(join(tmpdir(), "plait-package-"));
  const cwd = projectDirectory.path;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name)));
  const runCommand = async (command, ...args) => (await promisify(execFile)(command, args, { cwd, env })).stdout;
  const { url } = await startFakeNode(
    t,
    respondWithStream(encodeReady(0), encodeRecordEvents(1, 2), encodeCheckpoint(2)),
  );
  await writeFile(join(cwd, "package.json"), '{"type":"module"}');
  await writeFile(join(cwd, "main.ts"), buildProgram(url));

  // The one dependency is packed too, so that the test needs no registry.
  const parserDirectory = dirname(resolve("eventsource-parser/package.json"));
  const tarballs = await runCommand("npm", "pack", "--ignore-scripts", "--silent", sdkDirectory, parserDirectory);
  await runCommand("npm", "install", "--offline", "--no-audit", ...tarballs.trim().split(/\s+/));
  await runCommand(
    process.execPath,
    resolve("typescript/bin/tsc"),
    "--strict",
    "--module",
    "nodenext",
    "--skipDefaultLibCheck",
    "main.ts",
  );
  assert.equal(await runCommand(process.execPath, "main.js"), "1.0\n2.0\n");
});
