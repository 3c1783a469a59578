// Form fields and submission.

import type { InputHTMLAttributes } from "preact";
import { useId, useState } from "preact/hooks";
import { FormValues } from "./form-values.js";

type FieldProps = InputHTMLAttributes & {
  label: string;
  name: string;
  hint?: string;
  /** Renders a select element with these values and labels. */
  options?: Record<string, string>;
  /** Renders a textarea with this many rows. */
  rows?: number;
};

export function Field({ label, hint, options, rows, ...input }: FieldProps) {
  const id = useId();
  const { name, required, placeholder, defaultValue } = input;
  const commonProps = { id, name, required, "aria-describedby": hint && `${id}-hint` };
  const textProps = { ...commonProps, placeholder, spellcheck: false, autocapitalize: "off" } as const;
  let control = <input autocomplete="off" {...input} {...textProps} />;
  if (rows) control = <textarea {...textProps} rows={rows} defaultValue={defaultValue} />;
  if (options) {
    control = (
      <select {...commonProps}>
        {Object.entries(options).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    );
  }
  return (
    <div class={input.type === "checkbox" ? "field check" : "field"}>
      <label for={id}>{label}</label>
      {control}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

/** Runs at most one submission at a time, and returns its state and error. */
export function useSubmit(action: (values: FormValues) => unknown) {
  const [status, setStatus] = useState<{ isBusy?: boolean; error?: unknown }>({});
  const submitForm = async (form: HTMLFormElement) => {
    setStatus({ isBusy: true });
    try {
      await action(new FormValues(new FormData(form)));
      setStatus({});
    } catch (error) {
      setStatus({ error });
    }
  };
  const onSubmit = (event: Event) => {
    event.preventDefault();
    if (!status.isBusy) void submitForm(event.currentTarget as HTMLFormElement);
  };
  return { ...status, onSubmit };
}
