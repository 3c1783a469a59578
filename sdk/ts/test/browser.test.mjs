// Tests the requests that the SDK sends from Chromium.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { build } from "esbuild";
import { openTestPage, startBrowser } from "../../../http/console/test/browser.mjs";
import { dropConnection, respondInSequence, respondWithJson, respondWithProblem, startFakeNode } from "./fake-node.mjs";

let browser, sdkScript;

before(async () => {
  const entryPoints = [join(import.meta.dirname, "../dist/index.js")];
  const { outputFiles } = await build({ entryPoints, bundle: true, globalName: "sdk", write: false });
  sdkScript = outputFiles[0].text;
  browser = await startBrowser();
});
after(() => browser?.close());

/** Opens a page that has the SDK as `window.sdk`. Its origin responds to API requests with `respond`. */
async function openSdkPage(t, respond) {
  const respondWithHtml = respondWithJson('<link rel="icon" href="data:,">', 200, { "Content-Type": "text/html" });
  const node = await startFakeNode(t, (response, request) =>
    (request.path === "/" ? respondWithHtml : respond)(response, request),
  );
  const page = await openTestPage(t, browser, node.url);
  await page.addScriptTag({ content: sdkScript });
  return { page, requests: node.requests };
}

test("a write that the browser resends automatically fails with outcome_unknown, not unavailable", async (t) => {
  const { page, requests } = await openSdkPage(
    t,
    respondInSequence(dropConnection, respondWithProblem(503, "unavailable")),
  );
  const code = await page.evaluate(() => {
    const plait = new window.sdk.Plait({ urls: location.origin, token: "key", retryForMs: 0 });
    return plait.append("a", { payload: 1 }).catch((error) => error.code);
  });
  // With retryForMs 0 the SDK makes one attempt, so the second request is the browser's.
  assert.equal(requests.filter(({ method }) => method === "POST").length, 2);
  assert.equal(code, "outcome_unknown");
});

test("X-Requested-With is sent only with a same-origin cookie, so it never causes a preflight", async (t) => {
  const { page, requests } = await openSdkPage(t, respondWithJson({}));
  const otherOrigin = await startFakeNode(t, respondWithJson({}, 200, { "Access-Control-Allow-Origin": "*" }));
  await page.evaluate(async (otherUrl) => {
    for (const options of [{ urls: location.origin }, { urls: location.origin, token: "key" }, { urls: otherUrl }]) {
      await new window.sdk.Plait(options).keys.me();
    }
  }, otherOrigin.url);
  assert.deepEqual(
    [...requests.slice(1), ...otherOrigin.requests].map(({ method, headers }) => [method, headers["x-requested-with"]]),
    [
      ["GET", "fetch"],
      ["GET", undefined],
      ["GET", undefined],
    ],
  );
});
