import type { Key } from "@plaitlog/plait";
import { getServerTimeMs, plait } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { formatDuration, formatTimeAgo } from "../format.js";
import { AsyncContent, Badge, Card, Copyable, EmptyState, Header, Name } from "../ui/components.js";
import { DialogButton } from "../ui/dialog.js";
import { useFilter } from "../ui/filter.js";
import type { FormValues } from "../ui/form-values.js";
import { Field } from "../ui/form.js";
import { type Column, Table } from "../ui/table.js";

async function loadKeys(signal: AbortSignal) {
  const [keys, publications] = await Promise.all([plait.keys.list({ signal }), plait.publications.list({ signal })]);
  keys.sort((a, b) => Number(a.session) - Number(b.session) || b.created_at_ms - a.created_at_ms);
  return { keys, publicationNames: new Map(publications.map(({ id, name }) => [id, name])) };
}

export function KeysPage({ session }: { session: Key }) {
  const result = usePoll(loadKeys);
  const filter = useFilter("Filter keys");
  return (
    <>
      <Header title="Keys">
        {filter.input}
        <NewKeyButton />
      </Header>
      <AsyncContent result={result}>
        {({ keys, publicationNames }) => {
          const rows = keys.filter((key) => filter.matches(key.name, key.id, key.party ?? ""));
          return (
            <Card>
              {rows.length === 0 ? (
                <EmptyState title="No key matches" />
              ) : (
                <Table
                  key={filter.text}
                  rows={rows}
                  getRowKey={({ id }) => id}
                  columns={buildColumns(session, publicationNames)}
                />
              )}
            </Card>
          );
        }}
      </AsyncContent>
    </>
  );
}

function buildColumns(session: Key, publicationNames: Map<string, string>): Column<Key>[] {
  const renderName = (key: Key) => (
    <>
      <Name>{key.name || key.id}</Name>{" "}
      {key.session && <Badge severity="neutral">{key.id === session.id ? "This session" : "Session"}</Badge>}
    </>
  );
  const renderRights = (key: Key) => {
    if (key.admin) return <Badge severity="warning">Admin</Badge>;
    const getNames = (ids: string[]) => ids.map((id) => publicationNames.get(id) ?? id);
    const { write, read, erase } = key;
    const slots = key.slots?.length === 0 ? ["(none)"] : (key.slots ?? []);
    const lists = { write, read, erase, watch: getNames(key.watch), consume: getNames(key.consume), slots };
    const granted = Object.entries(lists).filter(([, targets]) => targets.length > 0);
    if (key.monitor) granted.push(["monitor", []]);
    if (key.any_audience && !key.all_parties) granted.push(["any audience", []]);
    if (granted.length === 0) return "None";
    return granted.map(([right, targets]) => (
      <div key={right}>
        <span class="muted">{right}</span> <Name>{targets.join(", ")}</Name>
      </div>
    ));
  };
  const formatExpiry = ({ expires_at_ms: ms }: Key) => {
    if (ms === null) return "never";
    return ms > getServerTimeMs() ? `in ${formatDuration(ms - getServerTimeMs())}` : "expired";
  };
  return [
    { title: "Key", renderCell: renderName },
    { title: "Rights", renderCell: renderRights },
    { title: "Party", renderCell: (key) => <Name>{key.party ?? (key.admin || key.all_parties ? "All" : "–")}</Name> },
    {
      title: "Created",
      kind: "numeric",
      renderCell: (key) => formatTimeAgo(key.created_at_ms || null, getServerTimeMs()),
    },
    { title: "Expires", kind: "numeric", renderCell: formatExpiry },
    { title: "Actions", kind: "buttons", renderCell: (key) => <RevokeKeyButton target={key} session={session} /> },
  ];
}

function RevokeKeyButton({ target: { id, name }, session }: { target: Key; session: Key }) {
  return (
    <DialogButton
      label="Revoke"
      title="Revoke key"
      submitLabel="Revoke"
      kind="danger"
      action={() => plait.keys.delete(id)}
    >
      <p>
        <Name>{name}</Name> (<code>{id}</code>) stops working for good, with every session made from it, and their
        streams close. Slots and records stay.
        {(id === session.id || id === session.parent_id) && <strong> This signs you out.</strong>}
      </p>
    </DialogButton>
  );
}

const lifetimeLabels = { never: "Never", "1h": "In an hour", "24h": "In a day", "720h": "In 30 days" };

function NewKeyButton() {
  const createKey = async (values: FormValues) => {
    const { token } = await plait.keys.create({
      name: values.getText("name") ?? "",
      write: values.getList("write"),
      read: values.getList("read"),
      erase: values.getList("erase"),
      watch: values.getList("watch"),
      consume: values.getList("consume"),
      slots: values.getList("slots"),
      monitor: values.isChecked("monitor"),
      any_audience: values.isChecked("any_audience"),
      party: values.getText("party"),
      admin: values.isChecked("admin"),
      all_parties: values.isChecked("all_parties"),
      ttl_s: parseInt(values.getText("lifetime") ?? "") * 3600 || undefined,
    });
    return (
      <>
        <p>Copy the key now. Only its hash is stored, so it cannot be shown again.</p>
        <Copyable text={token} />
      </>
    );
  };
  return (
    <DialogButton label="New key" title="New key" submitLabel="Create" kind="primary" action={createKey}>
      <Field label="Name" name="name" required />
      <div class="fields">
        <Field label="Write" name="write" placeholder="orders, pay*" hint="Agents" />
        <Field label="Read" name="read" placeholder="orders, pay*" hint="Agents" />
        <Field label="Erase" name="erase" placeholder="orders, pay*" hint="Agents" />
      </div>
      <div class="fields">
        <Field label="Watch" name="watch" placeholder="order-events" hint="Publications, without slots" />
        <Field label="Consume" name="consume" placeholder="order-events" hint="Publications, with slots" />
        <Field label="Slots" name="slots" placeholder="any" hint="Names, such as web-*" />
      </div>
      <div class="fields">
        <Field label="Party" name="party" placeholder="none" />
        <Field label="Expires" name="lifetime" options={lifetimeLabels} />
      </div>
      <Field label="Sees every party's records" name="all_parties" type="checkbox" />
      <Field label="Writes for any audience, not only its party" name="any_audience" type="checkbox" />
      <Field label="Monitor: sees the cluster, metrics and every slot" name="monitor" type="checkbox" />
      <Field label="Admin: may do anything" name="admin" type="checkbox" />
    </DialogButton>
  );
}
