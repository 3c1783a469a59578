// The URL fragment holds the page and its settings, so that any view can be bookmarked or shared.

import { useEffect, useState } from "preact/hooks";

export interface Route {
  path: string[];
  query: URLSearchParams;
}

export function buildLink(path: string, query: Record<string, string | undefined> = {}): string {
  const entries = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return `#/${path}${entries.length > 0 ? `?${new URLSearchParams(entries).toString()}` : ""}`;
}

export const buildPublicationLink = (id: string): string => buildLink(`publications/${id}`);

export const buildSlotLink = (publication: string, slot: string): string =>
  buildLink(`publications/${publication}/${slot}`);

export function navigateTo(href: string): void {
  location.hash = href;
}

function parseCurrentRoute(): Route {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return { path: path.split("/").filter(Boolean), query: new URLSearchParams(query.join("?")) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(parseCurrentRoute);
  useEffect(() => {
    const updateRoute = () => setRoute(parseCurrentRoute());
    updateRoute();
    addEventListener("hashchange", updateRoute);
    return () => removeEventListener("hashchange", updateRoute);
  }, []);
  return route;
}
