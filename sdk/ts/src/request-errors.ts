// Creates the error for a failed HTTP request, and classifies whether the server may have executed the request.

import { type ErrorCode, type ErrorDetails, getErrorMessage, isPlaitError, PlaitError, serverCodes } from "./errors.js";

/** Converts a non-2xx response from Plait, or from a proxy in front of it, to an error. */
export function parseErrorResponse(response: Response, body: string): PlaitError {
  const { status } = response;
  const retryAfterMs = Number(response.headers.get("Retry-After")) * 1000 || undefined;
  const error = convertProblem({ ...parseProblem(body), status, retryAfterMs });
  if (error) return error;
  const excerpt = JSON.stringify(body.slice(0, 100));
  const message = `${response.url} returned status ${status} with an unrecognized body: ${excerpt}`;
  if (status === 401) return new PlaitError("unauthorized", message, { status });
  if (status < 500 && status !== 408 && status !== 429) return new PlaitError("bad_response", message, { status });
  return new NoResponseError(message, { status, retryAfterMs });
}

/** The JSON of an error, as far as it is valid. */
export type Problem = ErrorDetails & { code?: ErrorCode; detail?: unknown };

/** Returns undefined unless `problem` is from Plait. */
export function convertProblem(problem: Problem): PlaitError | undefined {
  const { code, detail, status, retryAfterMs, id, index, seq, earliest } = problem;
  if (typeof code !== "string" || typeof detail !== "string") return undefined;
  return new PlaitError(code, detail, { status, retryAfterMs, id, index, seq, earliest });
}

/** Converts the rejection of a query parameter, which only release 0.1.0 does not know. */
export function explainOldServer(error: unknown): unknown {
  if (!isPlaitError(error, "unknown_field")) return error;
  const message = `this client needs a newer server: upgrade every node first (${error.message})`;
  return new PlaitError("upgrade_required", message, { status: error.status });
}

function parseProblem(body: string): Problem {
  try {
    return { ...(JSON.parse(body) as object) };
  } catch {
    return {};
  }
}

/** No complete response was received from Plait, so the request may or may not have been executed. */
export class NoResponseError extends PlaitError {
  constructor(message: string, details?: ErrorDetails) {
    super("unavailable", message, details);
  }
}

const connectFailureCodes = new Set<unknown>(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"]);

/** Wraps a failure of `fetch` or of a body read. Only Node reports that no connection was established. */
export function wrapNetworkError(node: string, cause: unknown): PlaitError {
  if (isPlaitError(cause)) return cause;
  const rootCause = cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause;
  const code = (rootCause as { code?: string } | null)?.code;
  const message = `no response from ${node}: ${getErrorMessage(rootCause) || (code ?? "the connection failed")}`;
  return connectFailureCodes.has(code)
    ? new PlaitError("unavailable", message, { cause })
    : new NoResponseError(message, { cause });
}

/** Reports whether a request that failed with `error` may nevertheless have been executed. */
export function mayHaveExecuted(error: PlaitError): boolean {
  // A 5xx with an unknown code is from a gateway or a newer server, and guarantees nothing.
  const isUnknownServerError = !Object.hasOwn(serverCodes, error.code) && (error.status ?? 0) >= 500;
  return (
    error instanceof NoResponseError || isUnknownServerError || ["outcome_unknown", "internal"].includes(error.code)
  );
}

/** Reports whether an earlier attempt at the same write may have succeeded, although a later one failed with `error`. */
export function isInconclusive(error: PlaitError): boolean {
  const isTimeDependent = ["disk_full", "unauthorized", "forbidden", "bad_response"].includes(error.code);
  return isTimeDependent || error.retryable || mayHaveExecuted(error);
}
