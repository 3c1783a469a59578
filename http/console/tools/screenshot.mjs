// Runs a sample order workload on a real cluster, and takes the screenshot in docs/console.md.
// With OUTPUT_DIRECTORY, it instead saves every page there in three variants: light, dark and narrow.
//
//   node http/console/tools/screenshot.mjs [OUTPUT_DIRECTORY]

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openPage, signIn, startBrowser } from "../test/browser.mjs";
import { repositoryRoot, startCluster } from "../test/cluster.mjs";
import { range } from "../test/helpers.mjs";

const [outputDirectory] = process.argv.slice(2);
const [browser, cluster] = await Promise.all([startBrowser(), startCluster(3)]);
const { plait } = cluster;
const controller = new AbortController();
const { signal } = controller;

async function writeOrders() {
  const types = ["order.created", "order.paid", "order.shipped", "payment.settled"];
  for (let tick = 0, n = 0; !signal.aborted; tick++, await sleep(100)) {
    const records = range(1, 12 + Math.round(8 * Math.sin(tick / 25))).map(() => {
      const type = types[n++ % types.length];
      const payload = { total: 500 + ((n * 7919) % 20_000), currency: "EUR", customer: { id: n % 977, tier: "gold" } };
      return { agent_id: `${type.split(".")[0]}s`, type, key: `ord_${n >> 2}`, payload };
    });
    await plait.appendBatch(records);
  }
}

const orders = await plait.publications.create({ name: "order-events", agents: ["orders", "payments"] });
await plait.publications.create({ name: "audit" });
await plait.publications.create({ name: "refunds", agents: ["refunds"] });
await plait.keys.create({ name: "checkout", write: ["orders", "payments"] });
await plait.keys.create({ name: "acme-portal", consume: ["order-events"], party: "acme", ttl_s: 2_592_000 });
await plait.slots.create("refunds", { name: "month-end" });
const startConsumer = (publication, slot, handler, stopSignal = signal) =>
  plait.subscribe({ publication, slot, signal: stopSignal }, handler).done;
const tasks = [
  writeOrders(),
  startConsumer("order-events", "billing", () => {}),
  startConsumer("order-events", "notifications", () => {}),
  startConsumer("audit", "archive", () => {}),
  startConsumer("order-events", "search-index", () => sleep(12)),
  startConsumer("order-events", "warehouse", () => {}, AbortSignal.timeout(12_000)),
];

async function openConsole(options) {
  const { page } = await openPage(browser, cluster.urls[0], options);
  return signIn(page, cluster.key);
}

async function captureAllPages(page, variant) {
  const slot = await plait.slots.get(orders.id, "search-index");
  const paths = {
    overview: "",
    publication: `publications/${orders.id}`,
    slot: `publications/${orders.id}/${slot.id}`,
  };
  for (const name of ["publications", "cluster", "keys", "records"]) paths[name] = name;
  const capturePage = (name) => page.screenshot({ path: join(outputDirectory, `${variant}-${name}.png`) });
  for (const [name, path] of Object.entries(paths)) {
    await page.goto(`${cluster.urls[0]}/#/${path}`);
    await sleep(1500);
    await capturePage(name);
  }
  await page.locator(".records button").nth(1).click({ force: true });
  await capturePage("record");
  await page.getByRole("button", { name: "Write a record" }).click();
  await capturePage("dialog");
}

try {
  const variants = { light: {}, dark: { colorScheme: "dark" }, narrow: { viewport: { width: 390, height: 1100 } } };
  const selectedVariants = outputDirectory
    ? variants
    : { docs: { viewport: { width: 1200, height: 660 }, deviceScaleFactor: 1.5 } };
  const pages = await Promise.all(Object.values(selectedVariants).map(openConsole));
  // Let the plots accumulate samples.
  await sleep(outputDirectory ? 20_000 : 45_000);
  if (outputDirectory)
    await Promise.all(Object.keys(selectedVariants).map((variant, i) => captureAllPages(pages[i], variant)));
  else await pages[0].screenshot({ path: join(repositoryRoot, "docs/console.png") });
} finally {
  controller.abort();
  await Promise.allSettled(tasks);
  await Promise.all([browser.close(), cluster.close()]);
}
