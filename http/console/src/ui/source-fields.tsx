// The selection and start position fields, shared by the record browser and the slot dialogs.

import type { Position } from "@plaitlog/plait";
import { Field } from "./form.js";
import type { FormValues } from "./form-values.js";

export function SelectionFields({ defaults }: { defaults?: FormValues }) {
  return (
    <>
      <Field label="Types" name="types" placeholder="any" defaultValue={defaults?.getText("types")} />
      <Field label="Keys" name="keys" placeholder="any" defaultValue={defaults?.getText("keys")} />
      <Field label="Where" name="where" placeholder='{"tier": "gold"}' defaultValue={defaults?.getText("where")} />
    </>
  );
}

/** Returns the selection as JSON text, which preserves the digits of numbers. */
export function parseSelection(values: FormValues): string | undefined {
  const encodeList = (name: string) => JSON.stringify(values.getList(name)) as string | undefined;
  const parts = Object.entries({
    types: encodeList("types"),
    keys: encodeList("keys"),
    where: values.getJson("where"),
  });
  const members = parts.flatMap(([name, text]) => (text ? `"${name}":${text}` : []));
  return members.length > 0 ? `{${members.join(",")}}` : undefined;
}

export const positionHint = "earliest, latest, a cursor, or a local time such as 2027-01-31 09:00";

export function PositionField(props: { label: string; hint?: string; defaultValue?: string; required?: boolean }) {
  return (
    <>
      <Field name="from" list="positions" title={positionHint} {...props} />
      <datalist id="positions">
        <option value="earliest" />
        <option value="latest" />
      </datalist>
    </>
  );
}

export function parsePosition(values: FormValues): Position {
  const text = values.getText("from") ?? "earliest";
  if (text === "earliest" || text === "latest") return text;
  if (/^\d+$/.test(text)) return Number(text);
  // Date parses a date without a time as UTC, and other formats heuristically.
  const [, day, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[ T](.+))?$/.exec(text) ?? [];
  const date = new Date(day ? `${day}T${time}` : NaN);
  if (Number.isNaN(date.getTime())) throw new Error(`"${text}" is not a position. Give ${positionHint}.`);
  return date;
}
