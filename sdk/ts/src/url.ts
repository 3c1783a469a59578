// Builds the parts of a request's URL.

import { PlaitError } from "./errors.js";

export type Query = Record<string, string | number | undefined>;

/** A template tag that encodes each value as one path segment. */
export function buildPath(parts: TemplateStringsArray, ...names: string[]): string {
  const segments = names.map((name) => {
    // URL normalization would remove these segments, and the request would reach another route.
    if (!name || name === "." || name === "..") {
      throw new PlaitError(
        "invalid_value",
        `${JSON.stringify(name)} is not a valid path segment; expected a name or an id`,
      );
    }
    return encodeURIComponent(name);
  });
  return String.raw(parts, ...segments);
}

export function parseBaseUrl(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.search) {
    throw new PlaitError("invalid_value", `${JSON.stringify(text)} is not a URL such as http://127.0.0.1:7475`);
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

export function encodeQuery(query: Query = {}): string {
  const entries = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return entries.length === 0 ? "" : `?${new URLSearchParams(entries).toString()}`;
}
