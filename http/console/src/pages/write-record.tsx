import { useRef } from "preact/hooks";
import { plait } from "../data/api.js";
import { PropertyList } from "../ui/components.js";
import { DialogButton } from "../ui/dialog.js";
import type { FormValues } from "../ui/form-values.js";
import { Field } from "../ui/form.js";

export function WriteRecordButton({ agent }: { agent: string | undefined }) {
  /** The last failed attempt. Resubmitting the same content reuses its idempotency key, in case it was written. */
  const failedAttempt = useRef<{ content: string; key: string } | undefined>(undefined);

  const writeRecord = async (values: FormValues) => {
    const agentId = values.getText("agent") ?? "";
    const record = {
      rawPayload: values.getJson("payload") ?? "",
      type: values.getText("type"),
      key: values.getText("key"),
      audience: values.getList("audience"),
    };
    const content = JSON.stringify([agentId, record]);
    if (failedAttempt.current?.content !== content) {
      failedAttempt.current = { content, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    }
    const receipt = await plait.append(agentId, { ...record, idempotency_key: failedAttempt.current.key });
    failedAttempt.current = undefined;
    return (
      <>
        <p>The record is on disk.</p>
        <PropertyList
          properties={{
            Agent: receipt.agent_id,
            Seq: receipt.seq,
            Cursor: <code>{receipt.cursor}</code>,
            Record: <code>{receipt.record_id}</code>,
          }}
        />
      </>
    );
  };

  return (
    <DialogButton label="Write a record" title="Write a record" submitLabel="Write" kind="primary" action={writeRecord}>
      <Field label="Agent" name="agent" required placeholder="orders" defaultValue={agent} />
      <Field label="Payload" name="payload" required rows={6} placeholder='{"total": 4999}' hint="Any JSON value." />
      <div class="fields">
        <Field label="Type" name="type" placeholder="optional" />
        <Field label="Key" name="key" placeholder="optional" />
        <Field label="Audience" name="audience" placeholder="everyone" />
      </div>
    </DialogButton>
  );
}
