import { encodePosition } from "./encode.js";
import { PlaitError } from "./errors.js";
import { parseObject, createMemberScanner } from "./json.js";
import { resumeAfter, type Source, buildSourcePath, buildSourceQuery } from "./source.js";
import type { Transport } from "./transport.js";
import type { CallOptions, HistoryPage, PlaitRecord } from "./types.js";

export type PageOptions = Source &
  CallOptions & {
    /** The maximum number of records in a page. Default: 1,000. Maximum: 10,000. */
    limit?: number;
    /** The long-poll timeout: how long to wait for a record if none is available. */
    waitMs?: number;
    /** Reads backward. `from` is then the position before which to begin, and by default the head. */
    newestFirst?: boolean;
  };

/** Excludes `slot`: reading history does not advance a slot, so only its first page can be read. */
export type HistoryOptions = PageOptions & { slot?: never };

export async function readPage<T>(transport: Transport, options: PageOptions): Promise<HistoryPage<T>> {
  const { limit, waitMs, signal } = options;
  const query = buildSourceQuery(options);
  if (options.newestFirst)
    Object.assign(query, { order: "desc", after_hlc: undefined, before_hlc: encodePosition(options.from ?? "latest") });
  const text = await transport.requestText({
    path: `${buildSourcePath(options)}/records`,
    query: { ...query, limit, wait: waitMs === undefined ? undefined : `${waitMs}ms` },
    waitMs,
    signal,
  });
  const page = parseObject(text) as HistoryPage<T>;
  if (!Array.isArray(page.records)) throw new PlaitError("bad_response", 'the response has no "records" array');
  const nextPayload = createMemberScanner(text, "payload");
  for (const record of page.records) record.rawPayload = nextPayload();
  return page;
}

export async function* readPages<T>(transport: Transport, options: PageOptions): AsyncGenerator<HistoryPage<T>> {
  if (options.slot !== undefined)
    throw new PlaitError("invalid_value", "history does not accept slot; use subscribe or historyPage");
  for (let source: Source = options; ;) {
    const page = await readPage<T>(transport, source);
    // Continue from the page's cursor, not from its last record: an empty page can have `has_more`.
    source = resumeAfter(source, page.cursor, page.view);
    yield page;
    if (!page.has_more) return;
  }
}

export async function readByKey<T>(
  transport: Transport,
  agent: string,
  key: string,
  signal: AbortSignal | undefined,
): Promise<PlaitRecord<T>> {
  const options: PageOptions = { agent, select: { keys: [key] }, newestFirst: true, limit: 1, signal };
  let deletedThrough = 0;
  let newest: PlaitRecord<T> | undefined;
  for (let hasMore = true; hasMore && !newest; options.limit = 100) {
    const page = await readPage<T>(transport, options);
    for (const record of page.records) {
      if (record.deletes_cursor === undefined) newest ??= record;
      else if (!newest) deletedThrough = Math.max(deletedThrough, record.deletes_cursor);
    }
    [options.from, hasMore] = [page.cursor, page.has_more];
  }
  if (newest && newest.cursor > deletedThrough) return newest;
  throw new PlaitError("not_found", `${agent} has no current record with the key ${JSON.stringify(key)}`);
}
