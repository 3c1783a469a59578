import type { PlaitRecord, Source } from "@plaitlog/plait";
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { tailLength, useTail } from "../data/tail.js";
import { formatCompact, formatInteger } from "../format.js";
import { Badge, Card, ErrorMessage } from "../ui/components.js";
import { RecordList } from "../ui/record-list.js";

export function LiveTail({ source, emptyState }: { source: Source; emptyState: ComponentChildren }) {
  const tail = useTail(source);
  const [pausedRecords, setPausedRecords] = useState<PlaitRecord[]>();
  const records = pausedRecords ?? tail.records;
  const pause = () => setPausedRecords(records);
  const list = useMemo(() => <RecordList records={records} />, [records]);

  let status = <Badge severity={pausedRecords ? "neutral" : "success"}>{pausedRecords ? "Paused" : "Live"}</Badge>;
  if (!tail.isConnected) status = <Badge severity="warning">Connecting</Badge>;
  if (tail.error !== undefined) status = <Badge severity="error">Stopped</Badge>;
  const actions = (
    <div class="tail-tools">
      <span class="muted">
        {formatInteger(tail.receivedCount)} received · {formatCompact(tail.recordsPerSecond)}/s
        {tail.receivedCount > tailLength && ` · newest ${tailLength} shown`}
      </span>
      {status}
      <button type="button" onClick={pausedRecords ? () => setPausedRecords(undefined) : pause}>
        {pausedRecords ? "Resume" : "Pause"}
      </button>
    </div>
  );
  return (
    <Card title="Live tail" actions={actions}>
      <ErrorMessage error={tail.error} />
      {records.length === 0 ? (
        tail.isCaughtUp && emptyState
      ) : (
        // Pause on pointer down or focus, or the row would scroll away before the click expands it.
        <div onPointerDown={pause} onFocusIn={pause}>
          {list}
        </div>
      )}
    </Card>
  );
}
