import { getErrorMessage, PlaitError } from "./errors.js";

/** Holds the client's token, and replaces it through the `refreshToken` option. */
export class TokenSource {
  readonly #fetchToken: (() => string | Promise<string>) | undefined;
  #token: string | undefined;
  #pendingRefresh: Promise<void> | undefined;

  constructor(token: string | undefined, refreshToken: (() => string | Promise<string>) | undefined) {
    this.#token = token;
    this.#fetchToken = refreshToken;
  }

  get current(): string | undefined {
    return this.#token;
  }

  get canRefresh(): boolean {
    return Boolean(this.#fetchToken);
  }

  /** Replaces the token. Concurrent callers share one call of `refreshToken`. Requires `canRefresh`. */
  refresh(): Promise<void> {
    return (this.#pendingRefresh ??= this.#replaceToken().finally(() => (this.#pendingRefresh = undefined)));
  }

  async #replaceToken(): Promise<void> {
    const fetchToken = this.#fetchToken;
    try {
      this.#token = await fetchToken?.();
    } catch (cause) {
      throw new PlaitError("unauthorized", `refreshToken failed: ${getErrorMessage(cause)}`, { cause });
    }
  }
}
