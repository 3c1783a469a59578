// The default fetch, with the settings that the SDK needs in Node.

/** The part of undici's Dispatcher that Node's fetch calls. */
interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

/** Where undici stores the dispatcher of Node's fetch. Using it preserves the application's proxy and TLS settings. */
const globalDispatcherKey = Symbol.for("undici.globalDispatcher.2");

/** Undefined outside Node, and in Node before the first use of `fetch` or `Headers`. */
function getGlobalDispatcher(): Dispatcher | undefined {
  return (globalThis as Record<symbol, Dispatcher | undefined>)[globalDispatcherKey];
}

/**
 * HTTP/2 would put every request on one connection, where the unread data of backlogged streams blocks the others,
 * and where a retry after a timeout uses the connection that timed out. The header timeout of 300 s would end a long
 * poll; the SDK applies its own.
 */
const dispatchOverrides = { allowH2: false, headersTimeout: 0 };

export function fetchWithDefaults(url: string, init: RequestInit): Promise<Response> {
  const globalDispatcher = getGlobalDispatcher();
  const dispatcher: Dispatcher | undefined = globalDispatcher && {
    dispatch: (options, handler) => globalDispatcher.dispatch({ ...options, ...dispatchOverrides }, handler),
  };
  return fetch(url, { ...init, dispatcher } as RequestInit);
}

/**
 * Reports whether one `fetch` call can send a write twice. A browser resends a request when a reused connection
 * closes without a response, and reports only the last response. Node never resends a write.
 */
export function canFetchResend(): boolean {
  return getGlobalDispatcher() === undefined;
}
