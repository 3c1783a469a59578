import type { Key } from "@plaitlog/plait";
import { useLayoutEffect, useRef } from "preact/hooks";
import { signIn } from "../data/session.js";
import { ErrorMessage } from "../ui/components.js";
import { Field, useSubmit } from "../ui/form.js";

export function Brand() {
  return (
    <span class="brand">
      <img src="/console/icon.svg" alt="" width={28} height={28} />
      Plait
    </span>
  );
}

export function SignInPage({ notice, onSignedIn }: { notice: unknown; onSignedIn: (session: Key) => void }) {
  const form = useRef<HTMLFormElement>(null);
  const { isBusy, error, onSubmit } = useSubmit((values) => signIn(values.getText("key") ?? "").then(onSignedIn));
  useLayoutEffect(() => {
    document.title = "Sign in · Plait";
    form.current?.querySelector("input")?.focus();
  }, []);
  return (
    <main class="sign-in">
      <form ref={form} class="card stack" onSubmit={onSubmit}>
        <Brand />
        <h1>Sign in to the console</h1>
        <Field
          label="Key"
          name="key"
          type="password"
          required
          hint="It is exchanged for a session with the same rights, and is not stored."
        />
        <ErrorMessage error={error ?? notice} />
        <button class="primary" aria-disabled={isBusy}>
          Sign in
        </button>
        <p class="muted">
          A new node keeps its root key in <code>plait-data/root.key</code>, or with <code>plait dev</code> in{" "}
          <code>plait-dev/root.key</code>.
        </p>
      </form>
    </main>
  );
}
