// Classifies the health of a slot and of the cluster.

import type { Cluster, Member, Slot } from "@plaitlog/plait";
import { formatCount } from "../format.js";

export type Severity = "success" | "warning" | "error" | "neutral";

/** In order of decreasing severity. */
export const slotStates = {
  expired: {
    label: "Expired",
    severity: "error",
    description: "Retention removed records that it had not consumed. It delivers nothing until a seek.",
  },
  viewChanged: {
    label: "View changed",
    severity: "error",
    description: "Its view gained records at or before its position. SDK subscriptions fail until a seek.",
  },
  stalled: {
    label: "Stalled",
    severity: "error",
    description: "Connected, with records waiting, but it has not moved for 30 s.",
  },
  offline: { label: "Offline", severity: "error", description: "No consumer is connected, and records are waiting." },
  behind: { label: "Behind", severity: "warning", description: "Connected, and over 5 s behind." },
  current: { label: "Up to date", severity: "success", description: "Connected, and keeping up." },
  idle: { label: "Idle", severity: "neutral", description: "No consumer is connected, and nothing is waiting." },
  paused: { label: "Paused", severity: "neutral", description: "Its publication is disabled." },
} as const satisfies Record<string, { label: string; severity: Severity; description: string }>;

export type SlotState = keyof typeof slotStates;

export const slotStateOrder = Object.keys(slotStates) as SlotState[];

export const behindThresholdMs = 5000;
const stalledThresholdMs = 30_000;

export const getResumePosition = (slot: Slot): number => (slot.ack === "explicit" ? slot.acked_hlc : slot.cursor_hlc);

/** `unchangedMs` is how long the slot's position is known to have been constant. */
export function classifySlot(slot: Slot, enabled: boolean, unchangedMs: number): SlotState {
  if (slot.expired) return "expired";
  if (slot.view_changed) return "viewChanged";
  if (!enabled) return "paused";
  if (!slot.connected) return slot.lag_records > 0 ? "offline" : "idle";
  if (slot.lag_records === 0 || slot.lag_ms < behindThresholdMs) return "current";
  return Math.min(slot.lag_ms, unchangedMs) >= stalledThresholdMs ? "stalled" : "behind";
}

/** Members report at slightly different times, so under load a smaller replication lag is noise. */
const lagThresholdEntries = 10_000;

/** Returns the number of log entries that `member` has not yet applied. */
export function getReplicationLag({ members }: Cluster, member: Member): number {
  return Math.max(...members.map((other) => other.applied_index)) - member.applied_index;
}

/** Returns the leader's name if it is alive. Followers briefly keep reporting a leader that has failed. */
export const getLiveLeader = ({ leader, members }: Cluster): string | undefined =>
  members.find(({ name, status }) => name === leader && status === "alive")?.name;

export interface ClusterHealth {
  severity: Severity;
  label: string;
  detail: string;
}

export function classifyCluster(cluster: Cluster): ClusterHealth {
  const { members } = cluster;
  const voters = members.filter((member) => member.voter);
  const aliveVoterCount = voters.filter((member) => member.status === "alive").length;
  const faultTolerance = aliveVoterCount - (Math.floor(voters.length / 2) + 1);
  if (faultTolerance < 0) {
    const detail = `This node reaches ${aliveVoterCount} of ${voters.length} voters, and serves nothing until it reaches a majority.`;
    return { severity: "error", label: "No quorum", detail };
  }
  if (!getLiveLeader(cluster))
    return { severity: "error", label: "No leader", detail: "Requests wait while the members elect one." };
  const toleranceText =
    faultTolerance > 0
      ? `It can lose ${formatCount(faultTolerance, "voter")} and go on.`
      : "It cannot lose a voter and go on.";
  const problems = members.flatMap((member) => {
    if (member.status !== "alive") return `${member.name} is down.`;
    return getReplicationLag(cluster, member) > lagThresholdEntries ? `${member.name} is catching up.` : [];
  });
  if (cluster.expired_slot_count > 0)
    problems.push(`Retention has passed ${formatCount(cluster.expired_slot_count, "slot")}.`);
  if (problems.length > 0)
    return { severity: "warning", label: "Degraded", detail: `${problems.join(" ")} ${toleranceText}` };
  const detail =
    members.length > 1 ? `All ${members.length} members are up. ${toleranceText}` : "One node, with no replica.";
  return { severity: "success", label: "Healthy", detail };
}
