import type { AckMode, Key, Publication } from "@plaitlog/plait";
import { useCallback } from "preact/hooks";
import { getServerTimeMs, plait } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { canConsume } from "../data/session.js";
import { loadPublication, type PublicationStatus } from "../data/status.js";
import { computeRates } from "../data/time-series.js";
import { formatCompact, formatCount, formatInteger, formatTimeAgo } from "../format.js";
import { buildLink, navigateTo } from "../route.js";
import { AsyncContent, Header, Name, Stat } from "../ui/components.js";
import { DialogButton } from "../ui/dialog.js";
import type { FormValues } from "../ui/form-values.js";
import { Field } from "../ui/form.js";
import { Plot } from "../ui/plot.js";
import { parsePosition, parseSelection, PositionField, positionHint, SelectionFields } from "../ui/source-fields.js";
import { EnabledBadge, formatAgents, parsePublicationSettings, PublicationFields } from "./publications.js";
import { SlotTable } from "./slot-table.js";

export function PublicationPage({ id, session }: { id: string; session: Key }) {
  const result = usePoll(useCallback((signal) => loadPublication(id, signal), [id]));
  return (
    <AsyncContent result={result}>{(status) => <PublicationDetails status={status} session={session} />}</AsyncContent>
  );
}

function PublicationDetails({ status, session }: { status: PublicationStatus; session: Key }) {
  const { publication, slots } = status;
  const isConsumer = canConsume(session, publication.id);
  const { id, name, agents } = publication;
  const rateSamples = computeRates(status.recordCountSamples);
  return (
    <>
      <Header
        title={name}
        breadcrumbs={[["Publications", buildLink("publications")]]}
        badge={<EnabledBadge publication={publication} />}
      >
        <a class="button" href={buildLink("records", { source: id })}>
          Records
        </a>
        {session.admin && <AdminActions status={status} />}
      </Header>
      <div class="stats">
        <Stat label="Agents" value={agents ? formatInteger(agents.length) : "All"}>
          {agents ? formatAgents(publication, 8) : "Every agent, now and later."}
        </Stat>
        <Stat label="Records" value={formatInteger(publication.event_count)}>
          Last written: {formatTimeAgo(publication.last_event_ms, getServerTimeMs())}.
        </Stat>
        <Stat label="Records a second" value={formatCompact(rateSamples.at(-1)?.value ?? 0)}>
          <Plot points={rateSamples} unit="records a second" />
        </Stat>
      </div>
      {(isConsumer || session.monitor) && (
        <SlotTable
          rows={slots}
          examplePublication={publication}
          actions={isConsumer && <NewSlotButton publication={publication} isAdmin={session.admin} />}
        />
      )}
    </>
  );
}

function AdminActions({ status: { publication, slots } }: { status: PublicationStatus }) {
  const { id, name, enabled } = publication;
  const toggleLabel = enabled ? "Disable" : "Enable";
  const connectedCount = slots.filter(({ slot }) => slot.connected).length;
  const updatePublication = (values: FormValues) => plait.publications.update(id, parsePublicationSettings(values));
  const toggleEnabled = () => plait.publications.update(id, { enabled: !enabled });
  const deletePublication = async () => {
    await plait.publications.delete(id);
    navigateTo(buildLink("publications"));
  };
  return (
    <>
      <DialogButton label="Edit" title="Edit publication" submitLabel="Save" action={updatePublication}>
        <PublicationFields publication={publication} />
        <p class="muted">
          Changing the agents stops SDK subscriptions without a slot, and those whose slot has passed an added agent's
          records.
        </p>
      </DialogButton>
      <DialogButton
        label={toggleLabel}
        title={`${toggleLabel} publication`}
        submitLabel={toggleLabel}
        action={toggleEnabled}
      >
        <p>
          {enabled
            ? `This closes its streams (${formatCount(connectedCount, "slot")} connected) and refuses new ones. Slots keep their positions, and what is written meanwhile is delivered once it is enabled.`
            : "Consumers may connect again, and get what was written while it was disabled."}
        </p>
      </DialogButton>
      <DialogButton
        label="Delete"
        title="Delete publication"
        submitLabel="Delete"
        kind="danger"
        action={deletePublication}
      >
        <p>
          This deletes <Name>{name}</Name> and its {formatCount(slots.length, "slot")} ({formatInteger(connectedCount)}{" "}
          connected). Their positions are lost for good, and keys lose their right to consume it. The records stay in
          the log.
        </p>
      </DialogButton>
    </>
  );
}

const ackModeLabels: Record<AckMode, string> = {
  explicit: "Explicit: only an ACK moves the slot",
  auto: "Auto: delivery moves the slot",
};

function NewSlotButton({ publication, isAdmin }: { publication: Publication; isAdmin: boolean }) {
  const createSlot = async (values: FormValues) => {
    await plait.slots.create(publication.id, {
      name: values.getText("name") ?? "",
      cursor_hlc: parsePosition(values),
      ack: values.getText("ack") as AckMode,
      select: parseSelection(values),
      party: values.getText("party"),
    });
  };
  return (
    <DialogButton label="New slot" title="New slot" submitLabel="Create" kind="primary" action={createSlot}>
      <Field label="Name" name="name" required />
      <PositionField label="Start from" defaultValue="earliest" hint={positionHint} />
      <Field label="ACK mode" name="ack" options={ackModeLabels} />
      <div class="fields">
        <SelectionFields />
      </div>
      {isAdmin && <Field label="Party" name="party" hint="Whose view it delivers. Left empty, it sees every record." />}
    </DialogButton>
  );
}
