// A chat room: the page shows one publication, history first and then live, and posts messages to its backend.

import { Plait } from "@plaitlog/plait";

/** Defined by server.mjs at bundle time. */
declare const PLAIT_URL: string;
declare const ROOM: string;

function getElement<K extends keyof HTMLElementTagNameMap>(tag: K): HTMLElementTagNameMap[K] {
  const element = document.querySelector(tag);
  if (!element) throw new Error(`the page has no <${tag}>`);
  return element;
}

async function postText(path: string, body?: string): Promise<string> {
  const response = await fetch(path, { method: "POST", body });
  if (!response.ok) throw new Error(`POST ${path} failed with status ${response.status}`);
  return response.text();
}

const showStatus = (status: unknown) => (getElement("p").textContent = String(status));

// The page has no key. It requests a session from its backend, and a new one whenever the session expires.
const plait = new Plait({ urls: PLAIT_URL, refreshToken: () => postText("/session") });

const subscription = plait.subscribe<{ text?: string } | null>(
  {
    publication: ROOM,
    onCheckpoint: ({ caught_up }) => caught_up && showStatus("Live"),
    onRetry: () => showStatus("Reconnecting…"),
  },
  ({ record_id, deletes, payload }) => {
    if (deletes) {
      document.getElementById(deletes)?.remove();
    } else {
      // Setting textContent prevents HTML injection.
      getElement("ol").append(
        Object.assign(document.createElement("li"), { id: record_id, textContent: payload?.text }),
      );
    }
  },
);
subscription.done.catch(showStatus);

getElement("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const input = getElement("input");
  postText("/messages", input.value).then(() => (input.value = ""), showStatus);
});
