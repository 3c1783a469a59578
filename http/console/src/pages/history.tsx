import type { HistoryPage, Source } from "@plaitlog/plait";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { plait } from "../data/api.js";
import type { PollResult } from "../data/poll.js";
import { formatDateTime } from "../format.js";
import { AsyncContent, Card } from "../ui/components.js";
import { RecordList } from "../ui/record-list.js";
import { Pager } from "../ui/table.js";

const pageSize = 50;

/** Returns the first page that is non-empty or last, skipping ranges that the selection filters out. */
async function readFirstNonEmptyPage(source: Source, signal: AbortSignal): Promise<HistoryPage | undefined> {
  for await (const page of plait.historyPages({ ...source, slot: undefined, limit: pageSize, signal })) {
    if (page.records.length > 0 || !page.has_more) return page;
  }
  return undefined;
}

export function History({ source, emptyState }: { source: Source; emptyState: ComponentChildren }) {
  /** The start cursor of each page after the first. The log is read only forward, so Previous pops this stack. */
  const [startCursors, setStartCursors] = useState<number[]>([]);
  const [result, setResult] = useState<PollResult<HistoryPage> & { startCursors?: number[] }>({});

  useEffect(() => {
    const controller = new AbortController();
    readFirstNonEmptyPage({ ...source, from: startCursors.at(-1) ?? source.from }, controller.signal).then(
      (data) => setResult({ data, startCursors }),
      (error: unknown) => controller.signal.aborted || setResult({ error }),
    );
    return () => controller.abort();
  }, [source, startCursors]);

  const renderPage = ({ records, cursor, has_more }: HistoryPage) => {
    const [first] = records;
    if (!first && startCursors.length === 0) return emptyState;
    const isCurrentPage = result.startCursors === startCursors;
    return (
      <div>
        <RecordList records={records} />
        <Pager
          onPrevious={
            isCurrentPage && startCursors.length > 0 ? () => setStartCursors(startCursors.slice(0, -1)) : undefined
          }
          onNext={isCurrentPage && has_more ? () => setStartCursors([...startCursors, cursor]) : undefined}
        >
          {first && `From ${formatDateTime(first.timestamp_ms).slice(0, 19)}. `}
          {!has_more && "This is the end of the log."}
        </Pager>
      </div>
    );
  };
  return (
    <Card title="History" actions={<span class="muted">Oldest first</span>}>
      <AsyncContent result={result}>{renderPage}</AsyncContent>
    </Card>
  );
}
