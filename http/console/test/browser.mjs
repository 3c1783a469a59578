// Launches Chromium for tests. Set CHROMIUM to its path if it is not on PATH.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { timeoutMs } from "./helpers.mjs";

/** Resolves to loopback in the test browser, which treats it as an insecure origin, unlike 127.0.0.1. */
export const insecureHost = "plait.test";

export function startBrowser() {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const executablePath =
    process.env.CHROMIUM ??
    names.flatMap((name) => directories.map((directory) => join(directory, name))).find(existsSync);
  assert.ok(executablePath, "these tests need chromium on PATH, or its path in CHROMIUM");
  return chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", `--host-resolver-rules=MAP ${insecureHost} 127.0.0.1`],
  });
}

/** Opens a page in a new profile. `errors` collects its uncaught errors and Content Security Policy violations. */
export async function openPage(browser, url, options) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  page.setDefaultTimeout(timeoutMs);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && errors.push(message.text()));
  await page.goto(url);
  return { page, faults: errors };
}

/** Opens a page for test `t`, which fails if the page reports any such error. */
export async function openTestPage(t, browser, url, options) {
  const { page, faults: errors } = await openPage(browser, url, options);
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  return page;
}

export async function signIn(page, key) {
  await page.getByLabel("Key").fill(key);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Sign out" }).or(page.getByRole("alert")).first().waitFor();
  assert.deepEqual(await page.locator(".sign-in [role=alert]").allInnerTexts(), []);
  return page;
}
