// End-to-end tests of the console, which share one node.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after, before, test } from "node:test";
import { insecureHost, openTestPage, signIn, startBrowser } from "./browser.mjs";
import { smallRetentionFlags, startCluster, trimThrough, writeNumbers } from "./cluster.mjs";
import { range, waitForValue } from "./helpers.mjs";

let browser, cluster, plait;

before(async () => {
  [browser, cluster] = await Promise.all([startBrowser(), startCluster(1)]);
  plait = cluster.plait;
});
after(() => Promise.all([browser?.close(), cluster?.close()]));

const openConsole = (t, path, options) => openTestPage(t, browser, `${cluster.urls[0]}/#/${path}`, options);
const openAsAdmin = async (t, path, options) => signIn(await openConsole(t, path, options), cluster.key);
const getButton = (scope, name) => scope.getByRole("button", { name, exact: true });
const getRegion = (page, name) => page.getByRole("region", { name, exact: true });
const getRow = (page, text) => page.getByRole("row").filter({ hasText: text });
const getPayloads = (page) => page.locator(".records li .row code").allTextContents();
const encodePayloads = (numbers) => numbers.map((n) => `{"n":${n}}`);

/** Opens a dialog, fills in `fields` and submits it. Returns the dialog, and its text before submission. */
async function submitDialog(page, buttonName, fields = {}, scope = page) {
  await getButton(scope, buttonName).click();
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
  const dialogText = await dialog.innerText();
  await dialog.locator("button.primary").click();
  return { dialog, dialogText };
}

test("a key is exchanged for a session, which scripts cannot read and signing out ends", async (t) => {
  const page = await openConsole(t, "");
  await page.getByLabel("Key").fill("not-a-key-of-this-cluster");
  await getButton(page, "Sign in").click();
  assert.match(await page.getByRole("alert").innerText(), /unauthorized/);
  await page.reload();
  await signIn(page, cluster.key);
  await page.reload();
  await page.getByText("No publications yet").waitFor();

  const [cookie] = await page.context().cookies();
  assert.ok(cookie.httpOnly && cookie.value !== cluster.key);
  assert.deepEqual(await page.evaluate(() => [document.cookie, localStorage.length, sessionStorage.length]), [
    "",
    0,
    0,
  ]);
  await getButton(page, "Sign out").click();
  await getButton(page, "Sign in").waitFor();
  const response = await fetch(`${cluster.urls[0]}/v1/me`, { headers: { Authorization: `Bearer ${cookie.value}` } });
  assert.equal(response.status, 401);
});

test("every kind of key can sign in", async (t) => {
  await plait.publications.create({ name: "gone" });
  const keys = await Promise.all([
    plait.keys.create({ name: "expiring", read: ["*"], ttl_s: 600 }),
    plait.keys.create({ name: "of a party", write: ["a*"], party: "acme" }),
    plait.keys.create({ name: "of a deleted publication", consume: ["gone"], all_parties: true }),
    plait.keys.create({ name: "with no rights" }),
    plait.sessions.create({ name: "a session without slots", read: ["*"] }),
    plait.sessions.create({ name: "a session", admin: true }),
  ]);
  await plait.publications.delete("gone");
  const page = await openConsole(t, "");
  for (const { name, token } of keys) {
    await signIn(page, token);
    assert.equal(await page.locator(".session-name").innerText(), name);
    await page.getByText("No publications yet").waitFor();
    await getButton(page, "Sign out").click();
  }
});

test("a key can sign in while the cluster is at feature level 1, which rejects slots", async (t) => {
  const { token } = await plait.keys.create({ name: "level 1", all_parties: true });
  const page = await openConsole(t, "");
  await page.route("**/v1/sessions", (route) => {
    const { slots, any_audience } = route.request().postDataJSON();
    if (!slots && !any_audience) return route.continue();
    return route.fulfill({ status: 409, json: { code: "upgrade_required", detail: "upgrade node2" } });
  });
  await signIn(page, token);
  assert.equal(await page.locator(".session-name").innerText(), "level 1");
});

test("on a plain-HTTP origin other than loopback, the cookie is accepted for reads, streams and writes", async (t) => {
  const page = await openTestPage(
    t,
    browser,
    `${cluster.urls[0].replace("127.0.0.1", insecureHost)}/#/records?source=agent:http`,
  );
  const streamRequest = page.waitForRequest(/\/stream/);
  await signIn(page, cluster.key);
  const headers = await (await streamRequest).allHeaders();
  assert.deepEqual(
    ["origin", "sec-fetch-site", "referer", "x-requested-with"].filter((name) => headers[name]),
    ["x-requested-with"],
  );
  await page.getByText("No records here yet").waitFor();
  const { dialog } = await submitDialog(page, "Write a record", { Payload: '{"n":1}' });
  await getButton(dialog, "Done").click();
  await waitForValue(() => getPayloads(page), encodePayloads([1]));
  await getButton(page, "Sign out").click();
  await getButton(page, "Sign in").waitFor();
});

test("the key form grants each right, the list shows it, and a session keeps it", async (t) => {
  const { id } = await plait.publications.create({ name: "rights" });
  t.after(() => plait.publications.delete(id));
  const page = await openAsAdmin(t, "keys");
  await getButton(page, "New key").click();
  const dialog = page.getByRole("dialog");
  const fields = { Name: "operator", Erase: "a*", Watch: "rights", Slots: "web-*", Party: "acme" };
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
  for (const label of [/any audience/, /Monitor/]) await dialog.getByLabel(label).check();
  await getButton(dialog, "Create").click();
  const token = await dialog.locator("code").innerText();
  await getButton(dialog, "Done").click();
  await waitForValue(
    () => getRow(page, "operator").innerText(),
    /erase a\*\s+watch rights\s+slots web-\*\s+monitor\s+any audience/,
  );

  const operatorPage = await signIn(await openConsole(t, ""), token);
  await waitForValue(() => getRegion(operatorPage, "Cluster").innerText(), /Healthy/);
  const session = (await plait.keys.list()).find((key) => key.session && key.name === "operator");
  const expected = { erase: ["a*"], watch: [id], slots: ["web-*"], monitor: true, any_audience: true, party: "acme" };
  assert.partialDeepStrictEqual(session, expected);
});

test("a key without admin or monitor sees its slots, its watched publications, and no error", async (t) => {
  for (const name of ["consumed", "watched"]) {
    await plait.publications.create({ name, agents: [name] });
    t.after(() => plait.publications.delete(name));
  }
  await plait.slots.create("consumed", { name: "tenant-slot", party: "acme" });
  const { token } = await plait.keys.create({
    name: "tenant",
    consume: ["consumed"],
    watch: ["watched"],
    party: "acme",
  });
  const page = await signIn(await openConsole(t, ""), token);
  await getRow(page, "tenant-slot").waitFor();
  assert.equal(await page.getByText("Cluster").count(), 0);
  await page.getByRole("link", { name: "Publications" }).click();
  await page.getByRole("link", { name: "watched" }).click();
  await page.getByRole("heading", { name: "watched" }).waitFor();
  assert.equal(await page.getByRole("alert").or(getButton(page, "New slot")).count(), 0);
});

test("an expired slot and a changed view are shown as errors", async (t) => {
  const node = await startCluster(1, ...smallRetentionFlags);
  const page = await openTestPage(t, browser, node.urls[0]);
  t.after(node.close);
  const { plait } = node;
  await plait.publications.create({ name: "trimmed", agents: ["trimmed"] });
  await plait.slots.create("trimmed", { name: "late" });
  await trimThrough(plait, (await writeNumbers(plait, "trimmed", 1, 5)).at(-1).cursor);
  await writeNumbers(plait, "added", 1, 1);
  await plait.publications.create({ name: "widened", agents: ["first"] });
  await plait.slots.create("widened", { name: "narrow", cursor_hlc: "latest" });
  await plait.publications.update("widened", { agents: ["first", "added"] });

  await signIn(page, node.key);
  await waitForValue(() => getRegion(page, "Consumers").innerText(), /2 need attention\s+1 expired, 1 view changed/);
  await waitForValue(() => getRegion(page, "Cluster").innerText(), /Degraded\s+Retention has passed 1 slot/);
  assert.match(await getRow(page, "late").innerText(), /Expired\s+5 lost/);
  assert.match(await getRow(page, "narrow").innerText(), /View changed/);
  await page.getByRole("link", { name: "late" }).first().click();
  await waitForValue(() => getRegion(page, "Lost").innerText(), /5 records/);
});

test("publications and slots can be created, repositioned, disabled and deleted", async (t) => {
  await writeNumbers(plait, "life", 1, 3);
  const page = await openAsAdmin(t, "publications");
  await submitDialog(page, "New publication", { Name: "life", Agents: "life, other" });
  await page.getByText("plait tail life --slot").waitFor();
  assert.deepEqual((await plait.publications.get("life")).agents, ["life", "other"]);

  await submitDialog(page, "New slot", { Name: "one", Where: '{"n": [2, 9007199254740993]}' });
  await page.getByRole("link", { name: "one" }).click();
  await waitForValue(() => getPayloads(page), encodePayloads([2]));
  assert.match(await getRegion(page, "Settings").innerText(), /explicit[^]*9007199254740993/);
  assert.match((await submitDialog(page, "Seek", { "Move to": "latest" })).dialogText, /3 are waiting/);
  await page.getByText("Nothing is waiting", { exact: true }).waitFor();
  assert.equal((await plait.slots.get("life", "one")).seeks, 1);
  assert.match((await submitDialog(page, "Delete")).dialogText, /position is lost/);
  await page.getByText("No slots yet").waitFor();

  await plait.slots.create("life", { name: "two" });
  const { dialog } = await submitDialog(page, "New slot", { Name: "two" });
  assert.match(await dialog.getByRole("alert").innerText(), /name_taken/);
  await getButton(dialog, "Cancel").click();
  await submitDialog(page, "Disable");
  await getRow(page, "Paused").waitFor();
  assert.match((await submitDialog(page, "Delete")).dialogText, /its 1 slot .* lost for good/);
  await page.getByText("No publications yet").waitFor();
});

test("the overview distinguishes a caught-up consumer from one that is behind, stalled or offline", async (t) => {
  await plait.publications.create({ name: "jobs", agents: ["jobs"] });
  t.after(() => plait.publications.delete("jobs"));
  await writeNumbers(plait, "jobs", 1, 7);
  const controller = new AbortController();
  const blockUntilAbort = () => once(controller.signal, "abort");
  const consumers = { quick: () => {}, stuck: blockUntilAbort };
  const subscriptions = Object.entries(consumers).map(([slot, handler]) =>
    plait.subscribe({ publication: "jobs", slot, signal: controller.signal }, handler),
  );
  await plait.slots.create("jobs", { name: "dead" });

  const page = await openAsAdmin(t, "");
  await waitForValue(() => getRow(page, "dead").innerText(), /Offline\s+7\s/);
  await waitForValue(() => getRow(page, "quick").innerText(), /Up to date\s+0\s[^]*node1\s+(just now|\d+ s ago)/);
  // The stall threshold of 30 s is too long to wait for, so the test rewrites the ages in the responses.
  let ageMs = 10_000;
  await page.route("**/v1/slots*", async (route) => {
    const json = { slots: await plait.slots.list() };
    for (const slot of json.slots) Object.assign(slot, { lag_ms: ageMs, created_at_ms: Date.now() - ageMs });
    await route.fulfill({ json });
  });
  await waitForValue(() => getRow(page, "stuck").innerText(), /Behind/);
  ageMs = 60_000;
  await waitForValue(() => page.locator("tbody .badge").allInnerTexts(), ["Stalled", "Offline", "Up to date"]);
  assert.match(await getRegion(page, "Consumers").innerText(), /2 need attention/);
  await page.unrouteAll({ behavior: "wait" });

  controller.abort();
  await Promise.all(subscriptions.map((subscription) => subscription.done));
  await waitForValue(() => getRow(page, "quick").innerText(), /Idle/);
});

test("a payload preserves its digits from the form to the tail, the history and the log", async (t) => {
  const page = await openAsAdmin(t, "records?source=agent:digits");
  const rejected = await submitDialog(page, "Write a record", { Payload: "{total: 1}" });
  assert.match(await rejected.dialog.getByRole("alert").innerText(), /not JSON/);
  await page.keyboard.press("Escape");
  const { dialog } = await submitDialog(page, "Write a record", {
    Payload: '{"id": 9007199254740993,\n"price": 19.990}',
  });
  await getButton(dialog, "Done").click();

  const storedPayload = '{"id":9007199254740993,"price":19.990}';
  await waitForValue(() => getPayloads(page), [storedPayload]);
  assert.equal((await plait.historyPage({ agent: "digits" })).records[0].rawPayload, storedPayload);
  await page.getByLabel("Show", { exact: true }).selectOption("History");
  await getRegion(page, "History").getByText(storedPayload).click();
  assert.equal(await page.locator("pre").innerText(), '{\n  "id": 9007199254740993,\n  "price": 19.990\n}');
});

test("malicious names are rendered as text on every page, and fit a narrow screen", async (t) => {
  const name = `<img src=x onerror=alert(1)>"'$(id)/../?#%\u202e${"W".repeat(150)}`;
  const { id } = await plait.publications.create({ name, agents: ["hostile"] });
  const slot = await plait.slots.create(id, { name, party: name });
  await plait.keys.create({ name, party: name, consume: [id] });
  await plait.append("hostile", { payload: { [name]: `</pre>${name}` }, key: name, type: name, audience: [name] });

  const page = await openAsAdmin(t, "", { viewport: { width: 360, height: 740 } });
  const paths = ["", "publications", `publications/${id}`, "keys", `publications/${id}/${slot.id}`];
  for (const path of [...paths, `records?source=${id}`]) {
    await page.goto(`${cluster.urls[0]}/#/${path}`);
    if (path.includes(slot.id)) await page.getByText(`plait tail ${id} --slot ${slot.id}`).waitFor();
    if (path.includes(slot.id) || path.startsWith("records")) await page.locator(".records button").click();
    await page.locator("main .name", { hasText: name }).first().waitFor();
    assert.equal(await page.locator("main img").count(), 0, path);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), path);
  }
  // The Trusted Types policy would stop a bug from parsing a string as HTML.
  await assert.rejects(async () => {
    const otherPage = await page.context().browser().newPage();
    await otherPage.goto(cluster.urls[0]);
    await otherPage.evaluate(() => (document.body.innerHTML = "<b>")).finally(() => otherPage.close());
  }, /TrustedHTML/);
  await plait.publications.delete(id);
});

test("a tail counts a burst, shows its newest records, pauses on a click, and moves no slot", async (t) => {
  const { id } = await plait.publications.create({ name: "burst", agents: ["burst"] });
  const slot = await plait.slots.create(id, { name: "auto", ack: "auto" });
  const page = await openAsAdmin(t, `records?source=${id}`);
  await page.getByText("No records here yet").waitFor();
  await writeNumbers(plait, "burst", 1, 10_000);
  const newestPayloads = encodePayloads(range(9951, 10_000).reverse());
  await waitForValue(() => getPayloads(page), newestPayloads);

  await page.locator(".records button").first().click();
  await writeNumbers(plait, "burst", 10_001, 10_001);
  await page.getByText("10,001 received").waitFor();
  assert.deepEqual(await getPayloads(page), newestPayloads);
  await getButton(page, "Resume").click();
  await waitForValue(async () => (await getPayloads(page))[0], '{"n":10001}');

  await page.goto(`${cluster.urls[0]}/#/publications/${id}/${slot.id}`);
  await waitForValue(() => getPayloads(page), encodePayloads(range(1, 5)));
  const { cursor_hlc, generation } = await plait.slots.get(id, slot.id);
  assert.deepEqual([cursor_hlc, generation], [slot.cursor_hlc, slot.generation]);
});

test("history paginates in both directions, and finds a selected record past many others", async (t) => {
  await writeNumbers(plait, "past", 1, 5000);
  await plait.append("past", { payload: { n: 5001 }, type: "rare" });
  const page = await openAsAdmin(t, "records?source=agent:past&mode=history");
  await getButton(page, "Next").click();
  await waitForValue(() => getPayloads(page), encodePayloads(range(51, 100)));
  await getButton(page, "Previous").click();
  await waitForValue(() => getPayloads(page), encodePayloads(range(1, 50)));
  await page.getByLabel("Types").fill("rare");
  await getButton(page, "Apply").click();
  await waitForValue(() => getPayloads(page), encodePayloads([5001]));
  await page.getByLabel("From").fill("yesterday");
  await getButton(page, "Apply").click();
  assert.match(await page.getByRole("alert").innerText(), /"yesterday" is not a position/);
  await page.goBack();
  await waitForValue(() => page.getByLabel("From").inputValue(), "earliest");
});

test("a new key is shown once, opens a console with only its rights, and is signed out when revoked", async (t) => {
  await plait.publications.create({ name: "granted" });
  await plait.publications.create({ name: "withheld" });
  const page = await openAsAdmin(t, "keys");
  const { dialog } = await submitDialog(page, "New key", { Name: "reader", Consume: "granted" });
  const token = await dialog.locator("code").innerText();
  await getButton(dialog, "Done").click();
  await waitForValue(() => getRow(page, "reader").innerText(), /consume granted[^]*never/);

  const limitedPage = await signIn(await openConsole(t, "publications"), token);
  await waitForValue(() => limitedPage.locator("tbody a").allInnerTexts(), ["granted"]);
  assert.equal(await limitedPage.getByText(/New publication|Keys/).count(), 0);
  await limitedPage.getByRole("link", { name: "Records" }).click();
  await waitForValue(() => limitedPage.getByLabel("Source").locator("option").allInnerTexts(), ["granted"]);

  await submitDialog(page, "Revoke", {}, getRow(page, "reader").filter({ hasNotText: "Session" }));
  await limitedPage.getByText("Your session has ended").waitFor();
});

test("a publication can be created with only the keyboard, and the theme follows the system until it is switched", async (t) => {
  const page = await openAsAdmin(t, "publications", { colorScheme: "dark" });
  const getFocusedText = () => page.evaluate(() => document.activeElement.textContent);
  for (let i = 0; i < 3 && (await getFocusedText()) !== "New publication"; i++) await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  await page.getByRole("dialog", { includeHidden: true }).waitFor({ state: "detached" });
  assert.equal(await getFocusedText(), "New publication");
  await page.keyboard.press("Enter");
  await page.keyboard.type("typed\n");
  await page.getByRole("heading", { name: "typed" }).waitFor();

  const getBackgroundColor = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const darkColor = await getBackgroundColor();
  await getButton(page, "Switch to the light theme").press("Enter");
  await page.reload();
  await getButton(page, "Switch to the dark theme").waitFor();
  assert.notEqual(await getBackgroundColor(), darkColor);
});
