import type { Publication } from "@plaitlog/plait";
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { getServerTimeMs } from "../data/api.js";
import { type SlotState, slotStateOrder, slotStates } from "../data/health.js";
import { type SlotRow, sortBySeverity } from "../data/status.js";
import { formatDuration, formatInteger, formatShellName, formatTimeAgo } from "../format.js";
import { buildPublicationLink, buildSlotLink } from "../route.js";
import { Badge, Card, EmptyState, Name } from "../ui/components.js";
import { useFilter } from "../ui/filter.js";
import { Plot } from "../ui/plot.js";
import { Table } from "../ui/table.js";

/** Returns the number of slots in each non-empty state, in order of decreasing severity. */
export function countByState(rows: readonly SlotRow[]): [SlotState, number][] {
  const counts = new Map(slotStateOrder.map((state) => [state, 0]));
  for (const { state } of rows) counts.set(state, (counts.get(state) ?? 0) + 1);
  return [...counts].filter(([, count]) => count > 0);
}

export function StateBadge({ state, children }: { state: SlotState; children?: ComponentChildren }) {
  const { severity, label, description } = slotStates[state];
  return (
    <Badge severity={severity} hint={description}>
      {children ?? label}
    </Badge>
  );
}

interface Props {
  rows: SlotRow[];
  /** The publication to use in the example command that creates a slot. */
  examplePublication: Publication;
  withPublication?: boolean;
  actions?: ComponentChildren;
}

export function SlotTable({ rows, examplePublication, withPublication = false, actions }: Props) {
  const filter = useFilter("Filter slots");
  const [stateFilter, setStateFilter] = useState("");
  const sorted = useMemo(() => sortBySeverity(rows), [rows]);
  const filteredRows = sorted.filter(
    ({ slot, publication, state }) =>
      (!stateFilter || state === stateFilter) && filter.matches(slot.name, publication.name, slot.id),
  );

  if (rows.length === 0) {
    return (
      <Card title="Slots" actions={actions}>
        <EmptyState
          title="No slots yet"
          command={`plait tail ${formatShellName(examplePublication)} --slot my-consumer`}
        >
          A slot remembers how far one consumer has got. This makes one and follows it:
        </EmptyState>
      </Card>
    );
  }
  const stateMenu = (
    <select aria-label="State" value={stateFilter} onInput={(event) => setStateFilter(event.currentTarget.value)}>
      <option value="">Any state</option>
      {slotStateOrder.map((state) => (
        <option key={state} value={state}>
          {slotStates[state].label}
        </option>
      ))}
    </select>
  );
  return (
    <Card title="Slots" actions={[filter.input, stateMenu, actions]}>
      {filteredRows.length === 0 ? (
        <EmptyState title="No slot matches">Clear the filter to see all {formatInteger(rows.length)}.</EmptyState>
      ) : (
        <Table
          key={`${stateFilter} ${filter.text}`}
          rows={filteredRows}
          getRowKey={({ slot }) => slot.id}
          columns={[
            { title: "Slot", renderCell: renderSlotName },
            withPublication && { title: "Publication", renderCell: renderPublicationName },
            { title: "State", renderCell: renderState },
            { title: "Waiting", kind: "numeric", renderCell: ({ slot }) => formatInteger(slot.lag_records) },
            {
              title: "Behind by",
              kind: "numeric",
              renderCell: ({ slot }) => (slot.lag_records ? formatDuration(slot.lag_ms) : "–"),
            },
            { title: "Lag", kind: "plot", renderCell: (row) => <LagPlot row={row} /> },
            { title: "Held on", renderCell: ({ slot }) => <Name>{slot.node ?? "–"}</Name> },
            {
              title: "Last ACK",
              kind: "numeric",
              renderCell: ({ slot }) => formatTimeAgo(slot.last_ack_ms, getServerTimeMs()),
            },
          ]}
        />
      )}
    </Card>
  );
}

export function LagPlot({ row, large }: { row: SlotRow; large?: boolean }) {
  return (
    <Plot
      points={row.lagSamples}
      minAxisMax={row.lagTolerance}
      unit="records waiting"
      severity={slotStates[row.state].severity}
      large={large}
    />
  );
}

const renderState = ({ slot, state }: SlotRow) => (
  <>
    <StateBadge state={state} />
    {slot.expired && <small class="muted"> {formatInteger(slot.lost_records)} lost</small>}
  </>
);

const renderSlotName = ({ slot }: SlotRow) => (
  <>
    <a href={buildSlotLink(slot.publication_id, slot.id)}>
      <Name>{slot.name}</Name>
    </a>
    {slot.party !== null && (
      <small class="muted">
        {" "}
        for <Name>{slot.party}</Name>
      </small>
    )}
  </>
);

export const renderPublicationName = ({ publication }: { publication: Publication }) => (
  <a href={buildPublicationLink(publication.id)}>
    <Name>{publication.name}</Name>
  </a>
);
