import type { Publication, PublicationChange } from "@plaitlog/plait";
import { getServerTimeMs, plait } from "../data/api.js";
import { slotStates } from "../data/health.js";
import { usePoll } from "../data/poll.js";
import { loadPublications, type PublicationStatus } from "../data/status.js";
import { computeRates } from "../data/time-series.js";
import { formatInteger, formatTimeAgo } from "../format.js";
import { buildPublicationLink, navigateTo } from "../route.js";
import { AsyncContent, Badge, Card, EmptyState, Header } from "../ui/components.js";
import { DialogButton } from "../ui/dialog.js";
import { useFilter } from "../ui/filter.js";
import type { FormValues } from "../ui/form-values.js";
import { Field } from "../ui/form.js";
import { Plot } from "../ui/plot.js";
import { type Column, Table } from "../ui/table.js";
import { countByState, renderPublicationName, StateBadge } from "./slot-table.js";

export function PublicationsPage({ isAdmin }: { isAdmin: boolean }) {
  const publications = usePoll(loadPublications);
  const filter = useFilter("Filter publications");
  const createPublication = async (values: FormValues) => {
    const { id } = await plait.publications.create(parsePublicationSettings(values));
    navigateTo(buildPublicationLink(id));
  };
  return (
    <>
      <Header title="Publications">
        {Boolean(publications.data?.length) && filter.input}
        {isAdmin && (
          <DialogButton
            label="New publication"
            title="New publication"
            submitLabel="Create"
            kind="primary"
            action={createPublication}
          >
            <PublicationFields />
          </DialogButton>
        )}
      </Header>
      <AsyncContent result={publications}>
        {(statuses) => {
          const rows = statuses.filter(({ publication }) => filter.matches(publication.name, publication.id));
          if (statuses.length === 0)
            return (
              <Card>
                <NoPublications />
              </Card>
            );
          return (
            <Card>
              {rows.length === 0 ? (
                <EmptyState title="No publication matches">
                  Clear the filter to see all {formatInteger(statuses.length)}.
                </EmptyState>
              ) : (
                <Table
                  key={filter.text}
                  rows={rows}
                  getRowKey={({ publication }) => publication.id}
                  columns={columns}
                />
              )}
            </Card>
          );
        }}
      </AsyncContent>
    </>
  );
}

const columns: Column<PublicationStatus>[] = [
  { title: "Publication", renderCell: renderPublicationName },
  { title: "State", renderCell: ({ publication }) => <EnabledBadge publication={publication} /> },
  { title: "Agents", renderCell: ({ publication }) => formatAgents(publication) },
  { title: "Slots", renderCell: renderSlotSummary },
  { title: "Records", kind: "numeric", renderCell: ({ publication }) => formatInteger(publication.event_count) },
  {
    title: "Rate",
    kind: "plot",
    renderCell: ({ recordCountSamples }) => <Plot points={computeRates(recordCountSamples)} unit="records a second" />,
  },
  {
    title: "Last record",
    kind: "numeric",
    renderCell: ({ publication }) => formatTimeAgo(publication.last_event_ms, getServerTimeMs()),
  },
];

function renderSlotSummary({ slots }: PublicationStatus) {
  if (slots.length === 0) return "–";
  return countByState(slots).map(([state, count]) => (
    <StateBadge key={state} state={state}>
      {formatInteger(count)} {slotStates[state].label.toLowerCase()}
    </StateBadge>
  ));
}

export function formatAgents({ agents }: Publication, maxCount = 3): string {
  if (agents === null) return "All agents";
  const suffix = agents.length > maxCount ? ` and ${formatInteger(agents.length - maxCount)} more` : "";
  return agents.slice(0, maxCount).join(", ") + suffix;
}

export function EnabledBadge({ publication: { enabled } }: { publication: Publication }) {
  return <Badge severity={enabled ? "success" : "warning"}>{enabled ? "Enabled" : "Disabled"}</Badge>;
}

export function NoPublications() {
  return (
    <EmptyState title="No publications yet" command="plait pub create order-events --agents orders">
      A publication is a named feed over some or all agents. Make one under Publications, or from a shell:
    </EmptyState>
  );
}

export function PublicationFields({ publication }: { publication?: Publication }) {
  return (
    <>
      <Field label="Name" name="name" required defaultValue={publication?.name} />
      <Field
        label="Agents"
        name="agents"
        rows={2}
        placeholder="orders, payments"
        defaultValue={publication?.agents?.join(", ")}
        hint="Names, or globs such as orders.*, separated by commas. Left empty, it covers every agent, now and later."
      />
    </>
  );
}

export function parsePublicationSettings(values: FormValues): PublicationChange & { name: string } {
  return { name: values.getText("name") ?? "", agents: values.getList("agents") ?? null };
}
