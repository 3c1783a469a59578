import type { PlaitRecord } from "@plaitlog/plait";
import { useState } from "preact/hooks";
import { formatDateTime } from "../format.js";
import { Badge, Name, PropertyList } from "./components.js";
import { Json } from "./json.js";

const previewLength = 160;

/** Renders one row per record. A row expands to show the whole record. */
export function RecordList({ records }: { records: readonly PlaitRecord[] }) {
  const [expandedCursor, setExpandedCursor] = useState<number>();
  return (
    <div class="records">
      <div class="row head" aria-hidden="true">
        {["Time", "Agent", "Seq", "Type", "Key", "Payload"].map((title) => (
          <span key={title}>{title}</span>
        ))}
      </div>
      <ol aria-label="Records">
        {/* Rows have no keys: in a busy tail all of them change at once, and reusing their elements is far cheaper. */}
        {records.map((record) => {
          const isExpanded = record.cursor === expandedCursor;
          return (
            <li>
              <button
                type="button"
                class="row"
                aria-expanded={isExpanded}
                onClick={() => setExpandedCursor(isExpanded ? undefined : record.cursor)}
              >
                <span class="muted">{formatDateTime(record.timestamp_ms).slice(11)}</span>
                <span>{record.agent_id}</span>
                <span class="muted">{record.seq}</span>
                <bdi>{record.type}</bdi>
                <bdi>{record.key}</bdi>
                <code>
                  {record.deletes ? (
                    <Badge severity="warning">Tombstone</Badge>
                  ) : (
                    record.rawPayload.slice(0, previewLength)
                  )}
                </code>
              </button>
              {isExpanded && <RecordDetail record={record} />}
            </li>
          );
        })}
      </ol>
    </div>
  );
}

function RecordDetail({ record }: { record: PlaitRecord }) {
  const renderName = (text: string | undefined) => text && <Name>{text}</Name>;
  return (
    <div class="detail">
      <Json text={record.rawPayload} />
      <PropertyList
        properties={{
          Written: formatDateTime(record.timestamp_ms),
          Cursor: <code>{record.cursor}</code>,
          Record: <code>{record.record_id}</code>,
          Deletes: record.deletes && <code>{record.deletes}</code>,
          Agent: record.agent_id,
          Type: renderName(record.type),
          Key: renderName(record.key),
          Audience: renderName(record.audience?.join(", ")),
          Hash: <code>{record.content_hash}</code>,
        }}
      />
    </div>
  );
}
