// Browser tests against a three-node cluster whose nodes stop and restart.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { openTestPage, signIn, startBrowser } from "./browser.mjs";
import { repositoryRoot, startCluster, startProgram, writeNumbers } from "./cluster.mjs";
import { range, waitForValue } from "./helpers.mjs";

let browser, cluster, plait, examplePort;

before(async () => {
  const portReservation = createServer().listen(0, "127.0.0.1");
  await once(portReservation, "listening");
  examplePort = portReservation.address().port;
  const startups = [startBrowser(), startCluster(3, "--cors-origin", `http://127.0.0.1:${examplePort}`)];
  [browser, cluster] = await Promise.all(startups).finally(() => portReservation.close());
  plait = cluster.plait;
});
after(() => Promise.all([browser?.close(), cluster?.close()]));

test("the browser example shows history and live messages as text, across a crash and a lost session", async (t) => {
  const env = { PLAIT_URL: cluster.urls[2], PLAIT_KEY: cluster.key, PORT: String(examplePort) };
  const backend = startProgram(process.execPath, [join(repositoryRoot, "sdk/examples/browser/server.mjs")], env);
  t.after(() => backend.child.kill());
  const postMessage = (text) => plait.append("room.lobby", { payload: { text } });
  const first = await postMessage("first");
  const page = await openTestPage(t, browser, await backend.readLine());
  const getMessages = () => page.getByRole("listitem").allInnerTexts();
  await page.getByLabel("Message").fill("<b>second</b>");
  await page.keyboard.press("Enter");
  await waitForValue(getMessages, ["first", "<b>second</b>"]);

  await cluster.kill(2);
  await page.getByText("Reconnecting").waitFor();
  await postMessage("third");
  await plait.deleteRecord("room.lobby", first.record_id);
  await cluster.start(2);
  await waitForValue(getMessages, ["<b>second</b>", "third"]);

  const sessions = (await plait.keys.list()).filter((key) => key.session);
  const { id } = await plait.publications.get("room.lobby");
  assert.deepEqual(
    sessions.map(({ watch, consume, read, write: writeBatch }) => ({ watch, consume, read, write: writeBatch })),
    [{ watch: [id], consume: [], read: [], write: [] }],
  );
  await plait.sessions.delete(sessions[0].id);
  await page.getByLabel("Message").fill("fourth");
  await page.keyboard.press("Enter");
  await waitForValue(getMessages, ["<b>second</b>", "third", "fourth"]);
});

test("a stock EventSource follows a publication by session, with no gap across a crash and a restart", async (t) => {
  await plait.publications.create({ name: "ticks", agents: ["ticks"] });
  await plait.slots.create("ticks", { name: "page", ack: "auto" });
  const { token } = await plait.sessions.create({ consume: ["ticks"], slots: ["page"], all_parties: true });
  const page = await openTestPage(t, browser, cluster.urls[0]);
  await page.context().addCookies([{ name: "plait_session", value: token, url: cluster.urls[0], httpOnly: true }]);

  const queries = ["after_hlc=latest", `after_hlc=0&access_token=${token}`, "slot=page"];
  await page.evaluate(async (queries) => {
    window.received = queries.map(() => []);
    for (const [i, query] of queries.entries()) {
      const source = new EventSource(`/v1/publications/ticks/stream?${query}`);
      source.addEventListener("record.written", ({ data }) => window.received[i].push(JSON.parse(data).payload.n));
      await new Promise((resolve, reject) =>
        Object.assign(source, { onerror: reject }).addEventListener("ready", resolve),
      );
    }
  }, queries);

  let writtenCount = 0;
  const writeBatch = () => writeNumbers(plait, "ticks", writtenCount + 1, (writtenCount += 200));
  for (const stopNode of [cluster.kill, cluster.stop]) {
    // In the first iteration, the node is killed before the browser has received a record's id to resume from.
    if (writtenCount > 0) await writeBatch();
    await stopNode(0);
    await writeBatch();
    await cluster.start(0);
    await writeBatch();
    const expected = range(1, writtenCount);
    await waitForValue(() => page.evaluate(() => window.received), [expected, expected, expected]);
  }
});

test("the console shows a lost member, a lost quorum, and the recovery", async (t) => {
  const page = await signIn(await openTestPage(t, browser, `${cluster.urls[0]}/#/cluster`), cluster.key);
  const getClusterStatus = () => page.getByRole("region", { name: "Cluster" }).innerText();
  await waitForValue(getClusterStatus, /Healthy\s+All 3 members are up/);
  assert.equal(await page.getByRole("cell", { name: "Leader" }).count(), 1);

  await cluster.kill(2);
  await waitForValue(getClusterStatus, /Degraded\s+node3 is down/);
  await page.getByRole("row").filter({ hasText: "node3" }).getByRole("button", { name: "Remove" }).waitFor();
  await cluster.kill(1);
  await waitForValue(getClusterStatus, /No quorum/);
  await page.reload();
  await waitForValue(getClusterStatus, /No quorum/);
  await cluster.start(1);
  await cluster.start(2);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  await waitForValue(getClusterStatus, /Healthy/);
});
