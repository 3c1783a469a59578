import { readTextChunks } from "./body.js";
import { isPlaitError, isTransient, PlaitError } from "./errors.js";
import { canFetchResend, fetchWithDefaults } from "./fetch.js";
import { parseObject } from "./json.js";
import { isInconclusive, mayHaveExecuted, parseErrorResponse, wrapNetworkError } from "./request-errors.js";
import { Semaphore } from "./semaphore.js";
import { computeBackoffMs, sleep } from "./time.js";
import { TokenSource } from "./token.js";
import type { CallOptions } from "./types.js";
import { encodeQuery, parseBaseUrl, type Query } from "./url.js";
import { requireNonNegative, requirePositive } from "./validate.js";
import { Watchdog } from "./watchdog.js";

export interface ClientOptions {
  /** The nodes, as a list or separated by commas. Default: `http://127.0.0.1:7475`. */
  urls?: string | readonly string[];
  /** A key or session token. Without one, a browser sends its session cookie to its own origin. */
  token?: string;
  /** Returns a new token. Called when there is none, or when the server rejects the current one. */
  refreshToken?: () => string | Promise<string>;
  /** The timeout of one attempt, until a response or a stream's `ready` event. Default: 10,000. */
  timeoutMs?: number;
  /** The period after which a request is no longer retried. Subscriptions retry indefinitely. Default: 30,000. */
  retryForMs?: number;
  /** Replaces the global `fetch`, to add a proxy, a certificate authority or cross-origin cookies. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface RequestSpec extends CallOptions {
  /** Default: GET. Any other method counts as a write. */
  method?: "POST" | "PATCH" | "DELETE";
  path: string;
  query?: Query;
  body?: string;
  headers?: Record<string, string>;
  /** Added to the timeout, for a long poll. */
  waitMs?: number;
  /** If true, a 404 after an attempt with an unknown outcome counts as success. */
  isIdempotentDelete?: boolean;
  /** The `performance.now()` after which the request is not sent. */
  deadline?: number;
  /** Set, by the transport too, once an attempt at this write has failed that the server may have executed. */
  isOutcomeUnknown?: boolean;
}

/** Reads a successful response. An error that it throws is handled as a failure of the request. */
type ResponseReader<T> = (response: Response, watchdog: Watchdog) => Promise<T>;

/**
 * The limit on requests that await response headers. Without it, thousands of concurrent requests would each open a
 * connection, delay one another past their timeouts, and be retried.
 */
const maxConcurrentRequests = 64;

/** Sends requests with retries, failover between nodes, and token refresh. */
export class Transport {
  readonly nodes: readonly string[];
  readonly #options: ClientOptions;
  readonly #timeoutMs: number;
  readonly #retryForMs: number;
  readonly #semaphore = new Semaphore(maxConcurrentRequests);
  readonly #tokens: TokenSource;
  #nodeIndex = 0;

  constructor(options: ClientOptions) {
    const { urls = "http://127.0.0.1:7475" } = options;
    this.nodes = (typeof urls === "string" ? urls.split(",") : urls).map(parseBaseUrl);
    if (this.nodes.length === 0) throw new PlaitError("invalid_value", "urls is empty");
    this.#options = options;
    this.#timeoutMs = requirePositive("timeoutMs", options.timeoutMs ?? 10_000);
    this.#retryForMs = requireNonNegative("retryForMs", options.retryForMs ?? 30_000);
    this.#tokens = new TokenSource(options.token, options.refreshToken);
  }

  async requestJson<T>(request: RequestSpec): Promise<T> {
    return parseObject(await this.requestText(request)) as T;
  }

  async requestText(request: RequestSpec): Promise<string> {
    return (await this.sendWithRetries(request, (response, watchdog) => this.#readText(response, watchdog))) ?? "";
  }

  /**
   * Retries `request` until it succeeds, fails permanently, or `retryForMs` expires. Returns undefined in the case that
   * {@link RequestSpec.isIdempotentDelete} describes.
   */
  async sendWithRetries<T>(request: RequestSpec, readResponse: ResponseReader<T>): Promise<T | undefined> {
    const deadline = performance.now() + this.#retryForMs;
    for (let retryIndex = 0; ; retryIndex++) {
      try {
        // After the deadline the server may have evicted the idempotency key, and a resend could write twice.
        return await this.sendAttempt(request.isOutcomeUnknown ? { ...request, deadline } : request, readResponse);
      } catch (error) {
        if (!isPlaitError(error)) throw error;
        if (request.isOutcomeUnknown && request.isIdempotentDelete && error.code === "not_found") return undefined;
        const shouldRetry = isTransient(error);
        request.isOutcomeUnknown ||=
          request.method !== undefined && (mayHaveExecuted(error) || (shouldRetry && canFetchResend()));
        const delayMs = computeBackoffMs(retryIndex, this.nodes.length, error);
        if (!shouldRetry || performance.now() + delayMs > deadline) {
          if (!request.isOutcomeUnknown || !isInconclusive(error)) throw error;
          throw new PlaitError("outcome_unknown", `the write may have been applied: ${error.message}`, {
            cause: error,
          });
        }
        await sleep(delayMs, request.signal);
      }
    }
  }

  /** Sends `request` to one node. If the token is rejected, refreshes it and sends the request once more. */
  async sendAttempt<T>(request: RequestSpec, readResponse: ResponseReader<T>): Promise<T> {
    const tokens = this.#tokens;
    if (tokens.canRefresh && tokens.current === undefined) await tokens.refresh();
    const token = tokens.current;
    try {
      return await this.#sendWithPermit(request, readResponse);
    } catch (error) {
      if (!tokens.canRefresh || !isPlaitError(error, "unauthorized")) throw error;
      if (token === tokens.current) await tokens.refresh();
      if (error.status === 401) return this.#sendWithPermit(request, readResponse);
      // The token expired during a stream. The caller reconnects from its current position.
      throw new PlaitError("unavailable", error.message, { cause: error });
    }
  }

  /** Holds a semaphore permit until the response headers arrive. A long poll needs no permit. */
  async #sendWithPermit<T>(request: RequestSpec, readResponse: ResponseReader<T>): Promise<T> {
    let semaphore = request.waitMs ? undefined : this.#semaphore;
    await semaphore?.acquire(this.#retryForMs + this.#timeoutMs, request.signal);
    try {
      if (performance.now() > (request.deadline ?? Infinity)) {
        throw new PlaitError("overloaded", `the retry was not sent within retryForMs (${this.#retryForMs} ms)`);
      }
      return await this.#sendToNode(request, (response, watchdog) => {
        semaphore?.release();
        semaphore = undefined;
        return readResponse(response, watchdog);
      });
    } finally {
      semaphore?.release();
    }
  }

  async #sendToNode<T>(request: RequestSpec, readResponse: ResponseReader<T>): Promise<T> {
    const nodeIndex = this.#nodeIndex;
    const node = this.nodes[nodeIndex] ?? "";
    const { method, body } = request;
    const headers = this.#buildHeaders(request, node);
    const watchdog = new Watchdog(node, request.signal);
    const fetchFunction = this.#options.fetch ?? fetchWithDefaults;
    try {
      watchdog.arm(this.#timeoutMs + (request.waitMs ?? 0));
      // A browser would otherwise copy records, and an endless stream, into its disk cache.
      const init = { method, body, headers, signal: watchdog.signal, redirect: "manual", cache: "no-store" } as const;
      const response = await fetchFunction(node + request.path + encodeQuery(request.query), init);
      if (!response.ok) throw parseErrorResponse(response, await this.#readText(response, watchdog));
      const result = await readResponse(response, watchdog);
      watchdog.disarm();
      return result;
    } catch (cause) {
      watchdog.abort();
      request.signal?.throwIfAborted();
      const error = wrapNetworkError(node, cause);
      // Concurrent failures on one node advance the node index only once.
      if (isTransient(error) && nodeIndex === this.#nodeIndex) this.#nodeIndex = (nodeIndex + 1) % this.nodes.length;
      throw error;
    }
  }

  #buildHeaders(request: RequestSpec, node: string): Headers {
    try {
      const headers = new Headers(request.headers);
      if (request.method) headers.set("Content-Type", "application/json");
      const token = this.#tokens.current;
      if (token) headers.set("Authorization", `Bearer ${token}`);
      // Over plain HTTP a same-origin GET has neither Origin nor Sec-Fetch-Site, so this header is what lets the server
      // accept the cookie. A cross-origin request has Origin, and the header would only add a preflight.
      else if (new URL(node).origin === globalThis.origin) headers.set("X-Requested-With", "fetch");
      return headers;
    } catch {
      // The cause is omitted, because its message contains the token.
      throw new PlaitError(
        "invalid_value",
        "the token or idempotency key contains a character that is invalid in an HTTP header",
      );
    }
  }

  /** Reads the body with an idle timeout, so a large response on a slow link fails only if it stalls. */
  async #readText(response: Response, watchdog: Watchdog): Promise<string> {
    let text = "";
    watchdog.arm(this.#timeoutMs);
    for await (const chunk of readTextChunks(response)) {
      text += chunk;
      watchdog.arm(this.#timeoutMs);
    }
    return text;
  }
}
