import { type Cluster, isPlaitError } from "@plaitlog/plait";
import { classifyCluster } from "../data/health.js";
import type { PollResult } from "../data/poll.js";
import { Stat } from "../ui/components.js";

export function ClusterStat({ cluster: { data, error } }: { cluster: PollResult<Cluster> }) {
  if (isPlaitError(error, "forbidden")) return <Stat label="Cluster" value="–" />;
  if (error !== undefined) {
    return (
      <Stat label="Cluster" value="No answer" severity="error">
        This node is down, or cut off from the others. Try another node.
      </Stat>
    );
  }
  const health = data && classifyCluster(data);
  return (
    <Stat label="Cluster" value={health?.label ?? "–"} severity={health?.severity}>
      {health?.detail}
    </Stat>
  );
}
