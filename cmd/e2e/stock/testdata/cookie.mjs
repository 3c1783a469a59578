// Uses a session cookie on a plain-HTTP origin other than localhost, where Chromium sends no Sec-Fetch-Site.
// argv[2] is the node's URL, and argv[3] the path of a slot's stream.

import { openPage, signIn, startBrowser } from "../../../../http/console/test/browser.mjs";

const [nodeUrl, streamPath] = process.argv.slice(2);
const origin = "http://plait.test";
const browser = await startBrowser();
try {
  // With the node as its proxy, the browser reaches it under any host and port.
  const { page } = await openPage(browser, origin, { proxy: { server: nodeUrl } });
  await signIn(page, process.env.PLAIT_KEY);
  console.log("signed in");

  await page.goto(`${origin}/healthz`);
  const eventType = await page.evaluate(
    (path) =>
      new Promise((resolve) => {
        const source = new EventSource(path);
        for (const type of ["ready", "error"]) source.addEventListener(type, () => resolve(type));
      }),
    streamPath,
  );
  console.log(`EventSource ${eventType}`);

  // Another port is the same site, so the SameSite=Strict cookie is sent.
  await page.goto(`${origin}:8080/healthz`);
  for (const referrerPolicy of ["", "no-referrer"]) {
    await page.evaluate((properties) => new Promise((onerror) => Object.assign(new Image(), { onerror }, properties)), {
      referrerPolicy,
      src: origin + streamPath,
    });
  }
  console.log("images failed");
} finally {
  await browser.close();
}
