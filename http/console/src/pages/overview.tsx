import { useMemo } from "preact/hooks";
import { slotStates } from "../data/health.js";
import { usePoll } from "../data/poll.js";
import { loadCluster, loadPublications, type PublicationStatus, type SlotRow } from "../data/status.js";
import { formatCount, formatDuration, formatInteger } from "../format.js";
import { buildSlotLink } from "../route.js";
import { AsyncContent, Card, Header, Name, Stat } from "../ui/components.js";
import { ClusterStat } from "./cluster-stat.js";
import { NoPublications } from "./publications.js";
import { countByState, SlotTable } from "./slot-table.js";

export function OverviewPage({ showCluster }: { showCluster: boolean }) {
  const publications = usePoll(loadPublications);
  const slots = useMemo(() => publications.data?.flatMap((status) => status.slots), [publications.data]);
  // Stale health data would mislead, so none is shown after an error.
  const currentSlots = publications.error === undefined ? slots : undefined;
  return (
    <>
      <Header title="Overview" />
      <div class="stats">
        {showCluster && <PolledClusterStat />}
        <ConsumersStat slots={currentSlots} />
        <MaxLagStat slots={currentSlots} />
      </div>
      <AsyncContent result={publications}>
        {([first]: PublicationStatus[]) =>
          first ? (
            <SlotTable rows={slots ?? []} examplePublication={first.publication} withPublication />
          ) : (
            <Card>
              <NoPublications />
            </Card>
          )
        }
      </AsyncContent>
    </>
  );
}

function PolledClusterStat() {
  return <ClusterStat cluster={usePoll(loadCluster)} />;
}

function ConsumersStat({ slots }: { slots: SlotRow[] | undefined }) {
  if (!slots?.length) return <Stat label="Consumers" value={slots ? "None" : "–"} />;
  const stateCounts = countByState(slots);
  const unhealthyCounts = stateCounts.filter(([state]) => ["error", "warning"].includes(slotStates[state].severity));
  const unhealthyCount = unhealthyCounts.reduce((sum, [, count]) => sum + count, 0);
  const worstSeverity = unhealthyCounts[0] && slotStates[unhealthyCounts[0][0]].severity;
  const value = worstSeverity
    ? `${formatInteger(unhealthyCount)} ${unhealthyCount === 1 ? "needs" : "need"} attention`
    : "None behind";
  return (
    <Stat label="Consumers" value={value} severity={worstSeverity ?? "success"}>
      {stateCounts
        .map(([state, count]) => `${formatInteger(count)} ${slotStates[state].label.toLowerCase()}`)
        .join(", ")}
      .
    </Stat>
  );
}

function MaxLagStat({ slots }: { slots: SlotRow[] | undefined }) {
  const laggingSlots = slots?.map((row) => row.slot).filter((slot) => slot.lag_records > 0);
  if (!laggingSlots?.length) return <Stat label="Longest wait" value={slots ? "None" : "–"} />;
  const slot = laggingSlots.reduce((slowest, slot) => (slot.lag_ms > slowest.lag_ms ? slot : slowest));
  return (
    <Stat label="Longest wait" value={formatDuration(slot.lag_ms)}>
      <a href={buildSlotLink(slot.publication_id, slot.id)}>
        <Name>{slot.name}</Name>
      </a>{" "}
      has {formatCount(slot.lag_records, "record")} to go.
    </Stat>
  );
}
