import type { Cluster, Hold, Member } from "@plaitlog/plait";
import { plait } from "../data/api.js";
import { getLiveLeader, getReplicationLag } from "../data/health.js";
import { usePoll } from "../data/poll.js";
import { loadCluster } from "../data/status.js";
import { formatBytes, formatDateTime, formatInteger } from "../format.js";
import { buildSlotLink } from "../route.js";
import { AsyncContent, Badge, Card, Header, Name, Stat } from "../ui/components.js";
import { DialogButton } from "../ui/dialog.js";
import { type Column, Table } from "../ui/table.js";
import { ClusterStat } from "./cluster-stat.js";

export function ClusterPage({ isAdmin }: { isAdmin: boolean }) {
  const result = usePoll(loadCluster);
  const currentCluster = result.error === undefined ? result.data : undefined;
  return (
    <>
      <Header title="Cluster" />
      <div class="stats">
        <ClusterStat cluster={result} />
        <Stat label="Leader" value={(currentCluster && getLiveLeader(currentCluster)) ?? "–"}>
          Any member answers any request.
        </Stat>
        <Stat label="Stored on each member" value={currentCluster ? formatBytes(currentCluster.stored_bytes) : "–"}>
          {currentCluster && describeRetention(currentCluster)}
        </Stat>
      </div>
      <AsyncContent result={result}>
        {(cluster) => (
          <>
            <Card title="Members">
              <Table
                rows={cluster.members}
                getRowKey={({ name }) => name}
                columns={buildMemberColumns(cluster, isAdmin)}
              />
            </Card>
            {cluster.holds.length > 0 && (
              <Card title="Slots that hold back retention">
                <Table rows={cluster.holds} getRowKey={({ slot_id }) => slot_id} columns={holdColumns} />
              </Card>
            )}
          </>
        )}
      </AsyncContent>
    </>
  );
}

/** The position before every record: 2020-01-01, in microseconds. */
const startCursor = 1_577_836_800_000_000;

const describeRetention = ({ earliest }: Cluster) =>
  earliest > startCursor
    ? `Records are kept from ${formatDateTime(earliest / 1000).slice(0, 16)} on.`
    : "Every record is kept.";

const statusLabels = { alive: "Up", dead: "Down", left: "Stopped" };

function buildMemberColumns(cluster: Cluster, isAdmin: boolean): (Column<Member> | false)[] {
  const buildNumericColumn = (title: string, getValue: (member: Member) => number): Column<Member> => ({
    title,
    kind: "numeric",
    renderCell: (member) => (member.status === "alive" ? formatInteger(getValue(member)) : "–"),
  });
  const getRole = ({ name, voter }: Member) =>
    name === getLiveLeader(cluster) ? "Leader" : voter ? "Follower" : "Non-voter";
  return [
    { title: "Member", renderCell: ({ name }) => <Name>{name}</Name> },
    {
      title: "State",
      renderCell: ({ status }) => (
        <Badge severity={status === "alive" ? "success" : "error"}>{statusLabels[status]}</Badge>
      ),
    },
    { title: "Role", renderCell: getRole },
    { title: "HTTP", renderCell: ({ http }) => <code>{http}</code> },
    buildNumericColumn("Entries behind", (member) => getReplicationLag(cluster, member)),
    buildNumericColumn("Strand actors", ({ actors }) => actors.strands),
    buildNumericColumn("Publication actors", ({ actors }) => actors.publications),
    buildNumericColumn("Slot actors", ({ actors }) => actors.slots),
    isAdmin &&
      cluster.members.some(({ status }) => status !== "alive") && {
        title: "Actions",
        kind: "buttons",
        renderCell: (member) => member.status !== "alive" && <RemoveMemberButton member={member} />,
      },
  ];
}

function RemoveMemberButton({ member: { name } }: { member: Member }) {
  return (
    <DialogButton
      label="Remove"
      title="Remove member"
      submitLabel="Remove"
      kind="danger"
      action={() => plait.cluster.removeMember(name)}
    >
      <p>
        <Name>{name}</Name> will no longer count toward the majority, and the cluster keeps one copy fewer of every
        record. Do this only if it is not coming back.
      </p>
    </DialogButton>
  );
}

const holdColumns: Column<Hold>[] = [
  {
    title: "Slot",
    renderCell: (hold) => (
      <a href={buildSlotLink(hold.publication_id, hold.slot_id)}>
        <Name>{hold.name}</Name>
      </a>
    ),
  },
  { title: "Holds", kind: "numeric", renderCell: (hold) => formatBytes(hold.bytes) },
];
