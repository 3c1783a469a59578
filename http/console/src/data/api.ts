// The console's SDK client, and what it derives from responses: the server's clock and session expiry.

import { type ClientOptions, Plait } from "@plaitlog/plait";

let clockOffsetMs = 0;

/** Returns the server's time, so that browser clock skew cannot make a consumer appear stalled. */
export const getServerTimeMs = (): number => Date.now() + clockOffsetMs;

/** Dispatches `unauthorized` when the server rejects the session, and `changed` after a mutation by the console. */
export const appEvents = new EventTarget();

async function fetchAndObserve(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  // The Date header has a resolution of one second, so small offsets are ignored.
  const offsetMs = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  clockOffsetMs = Math.abs(offsetMs) > 3000 ? offsetMs : 0;
  if (response.status === 401) appEvents.dispatchEvent(new Event("unauthorized"));
  return response;
}

// The console is interactive, so it reports an error after 2 s of retries instead of the default 30 s.
export const clientOptions: ClientOptions = { urls: location.origin, retryForMs: 2000, fetch: fetchAndObserve };

/** The client has no token: the browser sends the HttpOnly session cookie. */
export const plait = new Plait(clientOptions);

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));
