import { isPlaitError, isTransient } from "./errors.js";
import { createBadResponseError, parseObject } from "./json.js";
import { convertProblem, explainOldServer, isInconclusive, type Problem } from "./request-errors.js";
import type { RequestSpec, Transport } from "./transport.js";
import type { Receipt } from "./types.js";
import { buildPath } from "./url.js";

/** An append that finds another in flight waits for it, or for this long. */
const maxDelayMs = 15;
/** A combined request stays below what the server treats as large. This is in characters. */
const maxCombinedSize = 128 << 10;
/** This many appends justify a second request in flight, which the server handles while this thread prepares the next. */
const minOverlappedCalls = 32;

interface Call extends PromiseWithResolvers<Receipt> {
  agent: string;
  /** The record as an object, without its agent. */
  body: string;
  signal: AbortSignal | undefined;
}

type RecordResult = Receipt & { duplicate?: boolean; error?: Problem };

/** Sends concurrent appends as one batch that is not atomic. A lone append is sent before its caller's task ends. */
export class Combiner {
  #waiting: Call[] = [];
  #waitingSize = 0;
  #inFlightCount = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly transport: Transport) {}

  append(agent: string, body: string, signal: AbortSignal | undefined): Promise<Receipt> {
    signal?.throwIfAborted();
    const call = { ...Promise.withResolvers<Receipt>(), agent, body, signal };
    if (body.length > maxCombinedSize / 2) return this.#sendAlone(call);
    this.#waiting.push(call);
    this.#waitingSize += agent.length + body.length;
    const canOverlap = this.#waiting.length >= minOverlappedCalls && this.#inFlightCount < 2;
    if (canOverlap || this.#waitingSize >= maxCombinedSize) this.#flush();
    else if (this.#inFlightCount > 0) this.#timer ??= setTimeout(this.#flush, maxDelayMs);
    else if (this.#waiting.length === 1) queueMicrotask(this.#flush);
    return signal ? rejectOnAbort(call, signal) : call.promise;
  }

  readonly #flush = (): void => {
    const calls = this.#waiting.filter((call) => !call.signal?.aborted);
    clearTimeout(this.#timer);
    [this.#waiting, this.#waitingSize, this.#timer] = [[], 0, undefined];
    const [first] = calls;
    if (!first) return;
    this.#inFlightCount++;
    const sending =
      calls.length === 1 ? this.#sendAlone(first).then(first.resolve, first.reject) : this.#sendCombined(calls);
    void sending.finally(() => {
      this.#inFlightCount--;
      this.#flush();
    });
  };

  async #sendAlone({ agent, body, signal }: Call, isOutcomeUnknown = false): Promise<Receipt> {
    const path = buildPath`/v1/agents/${agent}/records`;
    return this.transport.requestJson({ method: "POST", path, body, signal, isOutcomeUnknown });
  }

  /** Settles every call, and never rejects. */
  async #sendCombined(calls: Call[]): Promise<void> {
    const records = calls.map(({ agent, body }) => `{"agent_id":${JSON.stringify(agent)},${body.slice(1)}`);
    const controller = new AbortController();
    const body = `{"records":[${records.join(",")}]}`;
    const request: RequestSpec = {
      method: "POST",
      path: "/v1/records",
      query: { atomic: "false" },
      body,
      signal: controller.signal,
    };
    // The request ends when every caller has.
    if (calls.every((call) => call.signal))
      void Promise.allSettled(calls.map((call) => call.promise)).then(() => controller.abort());
    const resend = (call: Call) => void this.#sendAlone(call, request.isOutcomeUnknown).then(call.resolve, call.reject);
    try {
      const text = await this.transport.requestText(request);
      const { records: results } = parseObject(text) as { records?: RecordResult[] };
      for (const [i, call] of calls.entries()) {
        const result = results?.[i];
        const error = result?.error && convertProblem(result.error);
        if (result?.duplicate) delete result.duplicate;
        if (!error && result?.cursor) call.resolve(result);
        else if (isTransient(error) || (error && request.isOutcomeUnknown && isInconclusive(error))) resend(call);
        else call.reject(error ?? createBadResponseError("a receipt for each record", text));
      }
    } catch (cause) {
      const error = explainOldServer(cause);
      // Invalid JSON in one record fails the whole request, and so can a proxy's limit on size.
      const mayBeCausedByOne = error === cause && isPlaitError(error) && (error.status === 400 || error.status === 413);
      calls.forEach(mayBeCausedByOne ? resend : (call) => call.reject(error));
    }
  }
}

async function rejectOnAbort(call: Call, signal: AbortSignal): Promise<Receipt> {
  const reject = () => call.reject(signal.reason);
  signal.addEventListener("abort", reject);
  try {
    return await call.promise;
  } finally {
    signal.removeEventListener("abort", reject);
  }
}
