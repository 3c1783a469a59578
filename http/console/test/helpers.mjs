// Polling and sequence helpers for the tests of the SDK and the console.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

/** The timeout of every wait in a test. */
export const timeoutMs = 30_000;

/** Returns the integers from `first` to `last`, inclusive. */
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);

/** Polls `condition` until it returns a truthy value. */
export async function waitUntil(condition) {
  for (const deadline = Date.now() + timeoutMs; !(await condition()); await sleep(5)) {
    if (Date.now() > deadline) throw new Error(`timed out after ${timeoutMs} ms waiting for ${condition}`);
  }
}

/** Polls `getActual` until its result equals `expected`, or matches it if it is a RegExp. Fails with the last diff. */
export async function waitForValue(getActual, expected) {
  for (const deadline = Date.now() + timeoutMs; ; await sleep(25)) {
    try {
      const actual = await getActual();
      return expected instanceof RegExp ? assert.match(actual, expected) : assert.deepEqual(actual, expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
