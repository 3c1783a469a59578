/** Maps each error code of the server to whether the request is retryable. */
export const serverCodes = {
  bad_json: false,
  unknown_field: false,
  invalid_value: false,
  limit_exceeded: false,
  unauthorized: false,
  forbidden: false,
  not_found: false,
  method_not_allowed: false,
  request_timeout: true,
  name_taken: false,
  seq_mismatch: false,
  cursor_ahead: false,
  superseded: false,
  publication_disabled: false,
  view_changed: false,
  membership_conflict: false,
  party_required: false,
  slot_id_required: false,
  upgrade_required: false,
  cursor_expired: false,
  too_large: false,
  unsupported_media_type: false,
  idempotency_conflict: false,
  overloaded: true,
  internal: true,
  unavailable: true,
  outcome_unknown: true,
  disk_full: true,
} as const;

/** The server's codes, and three that only the SDK raises. */
export type ErrorCode = keyof typeof serverCodes | "handler_failed" | "overflow" | "bad_response";

/** The optional properties of a {@link PlaitError}. */
export type ErrorDetails = Partial<
  Pick<PlaitError, "status" | "id" | "index" | "seq" | "earliest" | "retryAfterMs" | "cause">
>;

/** Every failure of the SDK, except that an aborted call rejects with its signal's reason. Branch on `code`. */
export class PlaitError extends Error {
  override readonly name = "PlaitError";
  readonly code: ErrorCode;
  /** The HTTP status, if a response was received. */
  declare readonly status?: number;
  /** With `name_taken`: the id of the resource that has the name. */
  declare readonly id?: string;
  /** The index of the rejected record in its batch. */
  declare readonly index?: number;
  /** With `seq_mismatch`: the strand's last seq. */
  declare readonly seq?: number;
  /** With `cursor_expired`: the oldest valid position. */
  declare readonly earliest?: number;
  declare readonly retryAfterMs?: number;

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(
      this,
      Object.fromEntries(Object.entries<unknown>(details).filter(([, value]) => value !== undefined)),
    );
  }

  /** Whether the same request may succeed later. */
  get retryable(): boolean {
    return (serverCodes as Partial<Record<ErrorCode, boolean>>)[this.code] ?? this.retryAfterMs !== undefined;
  }
}

/** Reports whether `error` is a {@link PlaitError}, and if `code` is given, one with that code. */
export function isPlaitError(error: unknown, code?: ErrorCode): error is PlaitError {
  return error instanceof PlaitError && (code === undefined || error.code === code);
}

/** Reports whether the SDK retries after `error`. `disk_full` needs an operator, so it is returned immediately. */
export function isTransient(error: unknown): boolean {
  return isPlaitError(error) && error.retryable && error.code !== "disk_full";
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
