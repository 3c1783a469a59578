// Runs plait processes for tests in Node. If PLAIT_TEST_BINARY is set, that server is used and none is built.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempDisposable, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setDefaultCACertificates } from "node:tls";
import { promisify } from "node:util";
import { Plait } from "@plaitlog/plait";
import { range, waitForValue } from "./helpers.mjs";

export const repositoryRoot = join(import.meta.dirname, "../../..");

async function buildGoBinary(name, path) {
  const binary = join(repositoryRoot, "bin", name);
  await promisify(execFile)("go", ["build", "-buildvcs=false", "-o", binary, path], { cwd: repositoryRoot });
  return binary;
}

let binaryPaths;

/** Spawns a program. `readLine` resolves with the next line of its standard output. */
export function startProgram(command, args, env) {
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"], env: { ...process.env, ...env } });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const readLine = async () => (await lines.next()).value ?? assert.fail(`${command} closed its standard output`);
  return { child, readLine, exited: once(child, "exit") };
}

/** Starts a cluster. `plait` is a client of all its nodes with the root key. The first flag may be `--tls`. */
export async function startCluster(nodeCount, ...flags) {
  binaryPaths ??= Promise.all([
    buildGoBinary("browser-test-nodes", "./cmd/e2e/browsernodes"),
    process.env.PLAIT_TEST_BINARY ?? buildGoBinary("plait-test", "./cmd/plait"),
  ]);
  const [launcher, server] = await binaryPaths;
  const dataDirectory = await mkdtempDisposable(join(tmpdir(), "plait-browser-"));
  const { child, readLine, exited } = startProgram(launcher, [server, dataDirectory.path, String(nodeCount), ...flags]);
  const { urls, key } = JSON.parse(await readLine());
  if (flags[0] === "--tls") setDefaultCACertificates([await readFile(join(dataDirectory.path, "cert.pem"))]);
  const createNodeCommand = (command) => (index) => (child.stdin.write(`${command} ${index}\n`), readLine());
  const close = async () => {
    child.stdin.end();
    await exited;
    await dataDirectory.remove();
  };
  const plait = new Plait({ urls, token: key });
  return {
    urls,
    key,
    plait,
    close,
    kill: createNodeCommand("kill"),
    stop: createNodeCommand("stop"),
    start: createNodeCommand("start"),
  };
}

/** Writes `{n}` for each n from `first` to `last`. */
export const writeNumbers = (plait, agent_id, first, last) =>
  plait.appendBatch(range(first, last).map((n) => ({ agent_id, payload: { n } })));

export const smallRetentionFlags = ["--retain-bytes", "1MiB"];

/** Writes to another agent until a cluster with `smallRetentionFlags` has removed every record through `cursor`. */
export async function trimThrough(plait, cursor) {
  await plait.appendBatch(range(1, 20).map(() => ({ agent_id: "filler", payload: randomBytes(50_000).toHex() })));
  await waitForValue(async () => (await plait.cluster.get()).earliest >= cursor, true);
}
