// The application shell: sign-in state, navigation and routing.

import type { Key } from "@plaitlog/plait";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { appEvents, plait } from "./data/api.js";
import { clearResultCache } from "./data/poll.js";
import { canMonitor, getCurrentSession } from "./data/session.js";
import { ClusterPage } from "./pages/cluster.js";
import { KeysPage } from "./pages/keys.js";
import { OverviewPage } from "./pages/overview.js";
import { PublicationPage } from "./pages/publication.js";
import { PublicationsPage } from "./pages/publications.js";
import { RecordsPage } from "./pages/records.js";
import { Brand, SignInPage } from "./pages/sign-in.js";
import { SlotPage } from "./pages/slot.js";
import { buildLink, type Route, useRoute } from "./route.js";
import { type Theme, useTheme } from "./theme.js";
import { EmptyState, ErrorMessage, Name } from "./ui/components.js";
import { useSubmit } from "./ui/form.js";

export function App() {
  const [state, setState] = useState<{ session?: Key; notice?: string; loadError?: unknown }>();
  const theme = useTheme();
  const session = state?.session;

  useEffect(() => {
    const loadSession = () =>
      getCurrentSession().then(
        (session) => setState({ session }),
        (loadError: unknown) => {
          setState({ loadError });
          setTimeout(() => void loadSession(), 1000);
        },
      );
    void loadSession();
  }, []);

  useLayoutEffect(() => {
    if (!session) return;
    const onUnauthorized = () => setState({ notice: "Your session has ended. Sign in again." });
    appEvents.addEventListener("unauthorized", onUnauthorized);
    return () => {
      appEvents.removeEventListener("unauthorized", onUnauthorized);
      clearResultCache();
    };
  }, [session]);

  if (!state) return <p class="loading">Loading…</p>;
  if (state.loadError !== undefined) {
    // A node without a quorum cannot return the session, but it still reports which members it reaches.
    return (
      <main class="stack">
        <Brand />
        <ErrorMessage error={state.loadError} />
        <ClusterPage isAdmin={false} />
      </main>
    );
  }
  if (!session) return <SignInPage notice={state.notice} onSignedIn={(session) => setState({ session })} />;
  return <Layout session={session} theme={theme} onSignedOut={() => setState({})} />;
}

const sectionLabels = {
  "": "Overview",
  publications: "Publications",
  records: "Records",
  cluster: "Cluster",
  keys: "Keys",
};

function Layout({ session, theme, onSignedOut }: { session: Key; theme: Theme; onSignedOut: () => void }) {
  const route = useRoute();
  const routePath = route.path.join("/");
  const mainElement = useRef<HTMLElement>(null);
  const signOut = useSubmit(() => plait.sessions.delete(session.id).then(onSignedOut));

  // Reset the focus and scroll position on navigation, as a document load would.
  useLayoutEffect(() => {
    mainElement.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [routePath]);

  return (
    <>
      <header class="top-bar">
        <Brand />
        <nav aria-label="Sections">
          {Object.entries(sectionLabels)
            .filter(([path]) => (session.admin || path !== "keys") && (canMonitor(session) || path !== "cluster"))
            .map(([path, label]) => (
              <a key={path} href={buildLink(path)} aria-current={path === (route.path[0] ?? "") ? "page" : undefined}>
                {label}
              </a>
            ))}
        </nav>
        <form class="actions" onSubmit={signOut.onSubmit}>
          <span class="muted session-name">
            <Name>{session.name}</Name>
          </span>
          <button type="button" onClick={theme.toggle} aria-label={`Switch to the ${theme.otherTheme} theme`}>
            <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
              <circle cx="8" cy="8" r="6.5" />
              <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" />
            </svg>
          </button>
          <button>Sign out</button>
        </form>
      </header>
      <main ref={mainElement} class="stack" tabIndex={-1}>
        <ErrorMessage error={signOut.error}>You are still signed in.</ErrorMessage>
        <Page key={routePath} route={route} session={session} />
      </main>
    </>
  );
}

function Page({ route, session }: { route: Route; session: Key }) {
  const [section, publication, slot] = route.path;
  switch (section) {
    case undefined:
      return <OverviewPage showCluster={canMonitor(session)} />;
    case "publications":
      if (publication === undefined) return <PublicationsPage isAdmin={session.admin} />;
      if (slot === undefined) return <PublicationPage id={publication} session={session} />;
      return <SlotPage publication={publication} id={slot} session={session} />;
    case "records":
      return <RecordsPage query={route.query} canWrite={session.admin || session.write.length > 0} />;
    case "cluster":
      return <ClusterPage isAdmin={session.admin} />;
    case "keys":
      return <KeysPage session={session} />;
    default:
      return <EmptyState title="There is no such page">Pick a section above.</EmptyState>;
  }
}
