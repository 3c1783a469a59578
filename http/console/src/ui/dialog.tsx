import { type ComponentChildren, isValidElement } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { appEvents } from "../data/api.js";
import { ErrorMessage } from "./components.js";
import type { FormValues } from "./form-values.js";
import { useSubmit } from "./form.js";

interface DialogButtonProps {
  /** The text of the button that opens the dialog. */
  label: string;
  title: string;
  /** The text of the submit button. */
  submitLabel: string;
  kind?: "primary" | "danger";
  /** If it resolves with an element, the dialog stays open and shows that element. */
  action: (values: FormValues) => Promise<unknown>;
  children: ComponentChildren;
}

/** A button that opens a modal confirmation dialog, whose children are its fields or its warning. */
export function DialogButton(props: DialogButtonProps) {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <button type="button" class={props.kind} onClick={() => setIsOpen(true)}>
        {props.label}
      </button>
      {isOpen && <Dialog {...props} onClose={() => setIsOpen(false)} />}
    </>
  );
}

function Dialog({ title, submitLabel, kind, action, children, onClose }: DialogButtonProps & { onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const dismissButton = useRef<HTMLButtonElement>(null);
  const [result, setResult] = useState<ComponentChildren>();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  const { isBusy, error, onSubmit } = useSubmit(async (values) => {
    const actionResult = await action(values);
    appEvents.dispatchEvent(new Event("changed"));
    if (!isValidElement(actionResult)) return close();
    setResult(actionResult);
    dismissButton.current?.focus();
  });
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form class="stack" onSubmit={onSubmit}>
        <h2>{title}</h2>
        {result ?? children}
        <ErrorMessage error={error} />
        <footer class="actions">
          <button ref={dismissButton} type="button" onClick={close}>
            {result ? "Done" : "Cancel"}
          </button>
          {!result && (
            <button class={kind === "danger" ? "primary danger" : "primary"} aria-disabled={isBusy}>
              {submitLabel}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}
