import type { Key, Slot } from "@plaitlog/plait";
import { useCallback } from "preact/hooks";
import { getServerTimeMs, plait } from "../data/api.js";
import { getResumePosition, slotStates } from "../data/health.js";
import { usePoll } from "../data/poll.js";
import { canConsume } from "../data/session.js";
import { loadSlot, type SlotRow } from "../data/status.js";
import {
  formatCount,
  formatDateTime,
  formatDuration,
  formatInteger,
  formatShellName,
  formatTimeAgo,
} from "../format.js";
import { buildLink, buildPublicationLink, navigateTo } from "../route.js";
import { AsyncContent, Card, Copyable, EmptyState, Header, Name, PropertyList, Stat } from "../ui/components.js";
import { DialogButton } from "../ui/dialog.js";
import type { FormValues } from "../ui/form-values.js";
import { RecordList } from "../ui/record-list.js";
import { parsePosition, PositionField, positionHint } from "../ui/source-fields.js";
import { LagPlot } from "./slot-table.js";

export function SlotPage({ publication, id, session }: { publication: string; id: string; session: Key }) {
  const result = usePoll(useCallback((signal) => loadSlot(publication, id, signal), [publication, id]));
  return (
    <AsyncContent result={result}>
      {({ slots: [row] }) => row && <SlotDetails row={row} session={session} />}
    </AsyncContent>
  );
}

function SlotDetails({ row, session }: { row: SlotRow; session: Key }) {
  const { slot, publication } = row;
  const { label, severity, description } = slotStates[row.state];
  const isConsumer = canConsume(session, publication.id);
  const breadcrumbs: [string, string][] = [
    ["Publications", buildLink("publications")],
    [publication.name, buildPublicationLink(publication.id)],
  ];
  return (
    <>
      <Header title={slot.name} breadcrumbs={breadcrumbs}>
        {session.admin && <SeekSlotButton slot={slot} />}
        {isConsumer && <DeleteSlotButton slot={slot} />}
      </Header>
      <div class="stats">
        <Stat label="State" value={label} severity={severity}>
          {description}
        </Stat>
        {slot.expired && (
          <Stat label="Lost" value={formatCount(slot.lost_records, "record")} severity="error">
            Removed before this slot consumed them.
          </Stat>
        )}
        <Stat label="Waiting" value={formatInteger(slot.lag_records)}>
          {slot.lag_records > 0
            ? `Behind by ${formatDuration(slot.lag_ms)}.`
            : "No stored record follows its position."}
        </Stat>
        <Stat label="Last ACK" value={formatTimeAgo(slot.last_ack_ms, getServerTimeMs())}>
          {slot.node === null ? "No stream holds it." : ["Its stream is held on ", <Name>{slot.node}</Name>, "."]}
        </Stat>
      </div>
      <div class="columns">
        <Card title="Records waiting">
          <LagPlot row={row} large />
        </Card>
        <Card title="Settings">
          <PropertyList
            properties={{
              Id: <code>{slot.id}</code>,
              "Resumes after": <code>{getResumePosition(slot)}</code>,
              "ACK mode": slot.ack,
              Selection: slot.select ? <code>{slot.rawSelect}</code> : "Every record",
              Party: (
                <Name>
                  {slot.party ?? (slot.all_parties ? "All parties" : slot.public_only ? "Public only" : "None")}
                </Name>
              ),
              Generation: `${slot.generation}, after ${formatCount(slot.seeks, "seek")}`,
              Created: formatDateTime(slot.created_at_ms).slice(0, 19),
            }}
          />
        </Card>
      </div>
      {isConsumer && publication.enabled && <NextRecords slot={slot} />}
      {!slot.connected && publication.enabled && (
        <Card title="Consume it">
          <Copyable
            text={`plait tail ${formatShellName(publication)} --slot ${slot.party ? slot.id : formatShellName(slot)}`}
          />
        </Card>
      )}
    </>
  );
}

/** Shows the slot's next records. A stalled consumer is usually blocked on the first. */
function NextRecords({ slot: { publication_id: publication, id: slot } }: { slot: Slot }) {
  const page = usePoll(
    useCallback((signal) => plait.historyPage({ publication, slot, limit: 5, signal }), [publication, slot]),
  );
  return (
    <Card title="Next records" actions={<span class="muted">Looking does not move the slot.</span>}>
      <AsyncContent result={page}>
        {({ records, has_more }) =>
          records.length > 0 ? (
            <RecordList records={records} />
          ) : (
            <EmptyState title={has_more ? "The next stretch holds nothing that it selects" : "Nothing is waiting"} />
          )
        }
      </AsyncContent>
    </Card>
  );
}

function SeekSlotButton({ slot }: { slot: Slot }) {
  const seekSlot = (values: FormValues) => plait.slots.seek(slot.publication_id, slot.id, parsePosition(values));
  return (
    <DialogButton label="Seek" title="Seek slot" submitLabel="Seek" action={seekSlot}>
      <PositionField label="Move to" required hint={positionHint} />
      <p>
        Moving forward skips records, of which {formatInteger(slot.lag_records)} are waiting: this slot will never get
        them. Moving back delivers records again. It now resumes after <code>{getResumePosition(slot)}</code>; seek to
        that to undo this.
      </p>
    </DialogButton>
  );
}

function DeleteSlotButton({ slot }: { slot: Slot }) {
  const deleteSlot = async () => {
    await plait.slots.delete(slot.publication_id, slot.id);
    navigateTo(buildPublicationLink(slot.publication_id));
  };
  return (
    <DialogButton label="Delete" title="Delete slot" submitLabel="Delete" kind="danger" action={deleteSlot}>
      <p>
        This deletes <Name>{slot.name}</Name>, with {formatCount(slot.lag_records, "record")} waiting. Its position is
        lost for good{slot.connected && ", and its consumer is disconnected"}. The records stay in the log.
      </p>
    </DialogButton>
  );
}
