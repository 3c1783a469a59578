// Measures each page of the console in Chromium, and then two of them at 10,000 records a second.
// The node holds N slots, N agents and N/10 publications; N defaults to 10,000.
//
//   node http/console/tools/measure.mjs [N]

import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { openPage, signIn, startBrowser } from "../test/browser.mjs";
import { startCluster } from "../test/cluster.mjs";
import { range } from "../test/helpers.mjs";

const slotCount = Number(process.argv[2] ?? 10_000);
const recordsPerSecond = 10_000;
const durationSeconds = 10;

const [browser, cluster] = await Promise.all([startBrowser(), startCluster(1)]);
const { plait } = cluster;

/** Uses node:http, because `fetch` would take minutes for this many requests. */
async function postJson(path, body) {
  const options = { method: "POST", headers: { Authorization: `Bearer ${cluster.key}` } };
  const [response] = await once(request(cluster.urls[0] + path, options).end(JSON.stringify(body)), "response");
  await once(response.resume(), "end");
  if (response.statusCode !== 201) throw new Error(`${path} returned status ${response.statusCode}; expected 201`);
}

async function populateCluster() {
  for (let first = 1; first <= slotCount; first += 5000) {
    const last = Math.min(first + 4999, slotCount);
    await plait.appendBatch(range(first, last).map((n) => ({ agent_id: `a${n}`, payload: n })));
  }
  const remaining = range(1, slotCount / 10);
  const runWorker = async () => {
    for (let n; (n = remaining.pop());) {
      await postJson("/v1/publications", { name: `p${n}`, agents: [`a${n}`, "load"] });
      for (const slot of range(0, 9)) await postJson(`/v1/publications/p${n}/slots`, { name: `s${slot}` });
    }
  };
  await Promise.all(range(1, 64).map(runWorker));
}

async function measureDuration(action) {
  const startMs = performance.now();
  await action();
  return `${Math.round(performance.now() - startMs)} ms`;
}

/** Runs in the page. Resolves with the duration of the longest frame within `durationMs`. */
function measureLongestFrame(durationMs) {
  return new Promise((resolve) => {
    const timestamps = [];
    requestAnimationFrame(function onFrame(now) {
      if (timestamps.push(now) && now - timestamps[0] < durationMs) requestAnimationFrame(onFrame);
      else resolve(Math.max(...timestamps.slice(1).map((timestamp, i) => timestamp - timestamps[i])));
    });
  });
}

/** Runs in the page. Returns the total size of the API responses so far, which each refresh fetches again. */
function getFetchedKilobytes() {
  const responses = performance.getEntriesByType("resource").filter(({ initiatorType }) => initiatorType === "fetch");
  return Math.ceil(responses.reduce((sum, { decodedBodySize }) => sum + decodedBodySize, 0) / 1000);
}

/** Measures the main thread's utilization, the longest frame and the heap size of an open page. */
async function measurePageCost(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable");
  const longestFrameMs = await page.evaluate(measureLongestFrame, durationSeconds * 1000);
  const { metrics } = await devtools.send("Performance.getMetrics");
  const utilization = metrics.find(({ name }) => name === "TaskDuration").value / durationSeconds;
  await devtools.send("HeapProfiler.collectGarbage");
  const { usedSize } = await devtools.send("Runtime.getHeapUsage");
  await devtools.detach();
  return `${Math.round(100 * utilization)}% busy, longest frame ${Math.round(longestFrameMs)} ms, heap ${Math.round(usedSize / 2 ** 20)} MiB`;
}

async function writeLoad() {
  const records = range(1, recordsPerSecond / 20).map((n) => ({
    agent_id: "load",
    payload: { n, note: "x".repeat(180) },
  }));
  const startMs = performance.now();
  for (const tick of range(1, 20 * durationSeconds)) {
    await plait.appendBatch(records);
    await sleep(Math.max(0, startMs + tick * 50 - performance.now()));
  }
  return `${Math.round((recordsPerSecond * durationSeconds * 1000) / (performance.now() - startMs))} records/s`;
}

try {
  await populateCluster();
  const { page } = await openPage(browser, cluster.urls[0]);
  await signIn(page, cluster.key);
  const waitForText = (text) => page.waitForFunction((text) => document.body.textContent.includes(text), text);
  const measurePageLoad = async (path, text) => {
    await page.goto("about:blank");
    return measureDuration(() => page.goto(`${cluster.urls[0]}/#/${path}`).then(() => waitForText(text)));
  };
  const slotTotalText = `of ${slotCount.toLocaleString("en")}`;
  const pages = [
    ["publications", `of ${(slotCount / 10).toLocaleString("en")}`],
    ["publications/p1", "s9"],
    ["publications/p1/s0", "Payload"],
    ["records?source=agent:a1", "1 received"],
    ["cluster", "Members"],
    ["keys", "Revoke"],
    ["", slotTotalText],
  ];
  for (const [path, text] of pages) {
    console.log(
      `/${path}: usable in ${await measurePageLoad(path, text)}, from ${await page.evaluate(getFetchedKilobytes)} kB`,
    );
  }

  const filter = page.getByLabel("Filter slots");
  console.log(
    `filter the overview: ${await measureDuration(() => filter.fill("s7").then(() => waitForText(pages[0][1] + "Previous")))}`,
  );
  await filter.clear();
  console.log("overview:", ...(await Promise.all([writeLoad(), measurePageCost(page)])));
  await measurePageLoad("records?source=agent:load", "50 received");
  console.log("live tail:", ...(await Promise.all([writeLoad(), measurePageCost(page)])));
  const finalCountText = `${(recordsPerSecond * durationSeconds + 50).toLocaleString("en")} received`;
  console.log(`then to have counted every record: ${await measureDuration(() => waitForText(finalCountText))}`);
} finally {
  await Promise.all([browser.close(), cluster.close()]);
}
