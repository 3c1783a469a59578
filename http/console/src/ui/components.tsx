// The presentational components that the pages share.

import { isPlaitError } from "@plaitlog/plait";
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { getErrorMessage } from "../data/api.js";
import type { Severity } from "../data/health.js";
import type { PollResult } from "../data/poll.js";

interface ChildrenProps {
  children?: ComponentChildren;
}

/** Untrusted text. It is bidi-isolated and wraps anywhere, so it cannot reorder adjacent text or overflow. */
export function Name({ children }: { children: string }) {
  return (
    <bdi class="name" title={children.length > 24 ? children : undefined}>
      {children}
    </bdi>
  );
}

export function Badge({ severity, hint, children }: ChildrenProps & { severity: Severity; hint?: string }) {
  return (
    <span class={`badge ${severity}`} title={hint}>
      {children}
    </span>
  );
}

interface HeaderProps extends ChildrenProps {
  title: string;
  breadcrumbs?: [name: string, href: string][];
  badge?: ComponentChildren;
}

/** A page's title, with its actions as children. */
export function Header({ title, breadcrumbs, badge, children }: HeaderProps) {
  useEffect(() => void (document.title = `${title} · Plait`), [title]);
  return (
    <header class="page-header">
      {breadcrumbs && (
        <nav class="breadcrumbs" aria-label="Breadcrumb">
          {breadcrumbs.map(([name, href]) => (
            <a key={href} href={href}>
              <Name>{name}</Name>
            </a>
          ))}
        </nav>
      )}
      <h1>
        <Name>{title}</Name>
      </h1>
      {badge}
      <div class="actions">{children}</div>
    </header>
  );
}

export function Card({ title, actions, children }: ChildrenProps & { title?: string; actions?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          <div class="actions">{actions}</div>
        </header>
      )}
      {children}
    </section>
  );
}

export function Stat({
  label,
  value,
  severity,
  children,
}: ChildrenProps & { label: string; value: string; severity?: Severity }) {
  return (
    <section class="card stat" aria-label={label}>
      <h2>{label}</h2>
      <strong class={severity}>{value}</strong>
      <div class="muted">{children}</div>
    </section>
  );
}

/** A description list. Entries whose value is undefined are omitted. */
export function PropertyList({ properties }: { properties: Record<string, ComponentChildren> }) {
  const entries = Object.entries(properties).filter(([, value]) => value !== undefined);
  return (
    <dl class="properties">
      {entries.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Copyable({ text }: { text: string }) {
  const codeElement = useRef<HTMLElement>(null);
  const [label, setLabel] = useState("Copy");
  const copyText = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setLabel("Copied");
    } catch {
      // A page on plain HTTP has no clipboard.
      if (codeElement.current) getSelection()?.selectAllChildren(codeElement.current);
      setLabel("Selected");
    }
  };
  return (
    <div class="copyable">
      <code ref={codeElement}>{text}</code>
      <button type="button" onClick={() => void copyText()} onBlur={() => setLabel("Copy")}>
        {label}
      </button>
    </div>
  );
}

export function EmptyState({ title, command, children }: ChildrenProps & { title: string; command?: string }) {
  return (
    <div class="empty">
      <h3>{title}</h3>
      <p class="muted">{children}</p>
      {command && <Copyable text={command} />}
    </div>
  );
}

export function ErrorMessage({ error, children }: ChildrenProps & { error: unknown }) {
  if (error === undefined) return null;
  return (
    <p class="error-message" role="alert">
      {children} <Name>{getErrorMessage(error)}</Name> {isPlaitError(error) && <code>{error.code}</code>}
    </p>
  );
}

/** Renders `result.data` once loaded. After a retryable error the previous data remains, labelled as stale. */
export function AsyncContent<T>({
  result,
  children,
}: {
  result: PollResult<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error } = result;
  if (data === undefined || (isPlaitError(error) && !error.retryable)) {
    return error === undefined ? <p class="loading">Loading…</p> : <ErrorMessage error={error} />;
  }
  return (
    <>
      <ErrorMessage error={error}>
        <strong>These figures are out of date.</strong>
      </ErrorMessage>
      <div class={error === undefined ? "stack" : "stack stale"}>{children(data)}</div>
    </>
  );
}
