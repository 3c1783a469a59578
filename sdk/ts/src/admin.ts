// One typed method for each route that manages agents, publications, slots, keys and the cluster.

import { encodePosition, encodeSelect } from "./encode.js";
import { PlaitError } from "./errors.js";
import { createMemberScanner, encodeWithRawMember, parseObject } from "./json.js";
import type { RequestSpec, Transport } from "./transport.js";
import type * as api from "./types.js";
import type { CallOptions } from "./types.js";
import { buildPath, type Query } from "./url.js";

export interface ListOptions extends CallOptions {
  /** The maximum number of items to return. Default: all pages. */
  max?: number;
}

export interface RevokeOptions extends CallOptions {
  /** Also revokes every key that descends from it by `made_by`. */
  cascade?: boolean;
}

abstract class Routes {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  protected get transport(): Transport {
    return this.#transport;
  }

  protected requestJson<T>(
    method: RequestSpec["method"],
    path: string,
    body?: object,
    options?: CallOptions,
  ): Promise<T> {
    return this.transport.requestJson({ method, path, body: body && JSON.stringify(body), signal: options?.signal });
  }

  protected async deleteResource(path: string, options?: CallOptions, query?: Query): Promise<void> {
    await this.transport.requestText({
      method: "DELETE",
      path,
      query,
      isIdempotentDelete: true,
      signal: options?.signal,
    });
  }

  protected async listAll<T>(
    path: string,
    field: string,
    options: ListOptions & { match?: string } = {},
    processPage?: PageProcessor<T>,
  ): Promise<T[]> {
    const { max = Infinity, match, signal } = options;
    const items: T[] = [];
    let after: string | undefined;
    do {
      const query = { limit: Math.min(max - items.length, 10_000), after, match };
      const text = await this.transport.requestText({ path, query, signal });
      const page = parseObject(text) as Record<string, T[] | undefined> & { next?: string };
      const pageItems = page[field];
      if (!Array.isArray(pageItems)) throw new PlaitError("bad_response", `the response has no "${field}" array`);
      processPage?.(pageItems, text);
      items.push(...pageItems);
      after = page.next;
    } while (after && items.length < max);
    return items;
  }
}

/** Modifies the parsed `items` of one page, using the page's JSON `text`. */
type PageProcessor<T> = (items: T[], text: string) => void;

export class Agents extends Routes {
  /** `match` is a glob, in which `*` is any run of characters. */
  list(options?: ListOptions & { match?: string }): Promise<api.Agent[]> {
    return this.listAll("/v1/agents", "agents", options);
  }

  async get(agent: string, options?: CallOptions): Promise<api.Agent> {
    return this.requestJson(undefined, buildPath`/v1/agents/${agent}`, undefined, options);
  }
}

/** The `publication` parameters accept an id or a name. */
export class Publications extends Routes {
  create(publication: api.PublicationChange & { name: string }, options?: CallOptions): Promise<api.Publication> {
    return this.requestJson("POST", "/v1/publications", publication, options);
  }

  list(options?: ListOptions): Promise<api.Publication[]> {
    return this.listAll("/v1/publications", "publications", options);
  }

  async get(publication: string, options?: CallOptions): Promise<api.Publication> {
    return this.requestJson(undefined, buildPath`/v1/publications/${publication}`, undefined, options);
  }

  /** Updates the fields present in `change`. `agents: null` covers every agent. */
  async update(publication: string, change: api.PublicationChange, options?: CallOptions): Promise<api.Publication> {
    return this.requestJson("PATCH", buildPath`/v1/publications/${publication}`, change, options);
  }

  /** Deletes the publication and its slots, and closes its streams. Records are not deleted. */
  async delete(publication: string, options?: CallOptions): Promise<void> {
    return this.deleteResource(buildPath`/v1/publications/${publication}`, options);
  }
}

const buildSlotPath = (publication: string, slot: string) => buildPath`/v1/publications/${publication}/slots/${slot}`;

function attachRawSelect(slots: api.Slot[], text: string): void {
  const nextSelect = createMemberScanner(text, "select");
  for (const slot of slots) slot.rawSelect = nextSelect();
}

/** The `publication` and `slot` parameters accept an id or a name. */
export class Slots extends Routes {
  async create(publication: string, slot: api.NewSlot, options?: CallOptions): Promise<api.Slot> {
    const { select, ack = "explicit", cursor_hlc = "earliest", ...rest } = slot;
    const fields = { ...rest, ack, cursor_hlc: encodePosition(cursor_hlc) };
    const body = encodeWithRawMember(fields, "select", encodeSelect(select));
    return this.#requestSlot("POST", buildPath`/v1/publications/${publication}/slots`, body, options);
  }

  /** Lists the slots of `publication`, or if it is omitted, every slot that the caller may access. */
  async list(options: ListOptions & { publication?: string } = {}): Promise<api.Slot[]> {
    const { publication } = options;
    const route = publication === undefined ? "/v1/slots" : buildPath`/v1/publications/${publication}/slots`;
    return this.listAll(route, "slots", options, attachRawSelect);
  }

  async get(publication: string, slot: string, options?: CallOptions): Promise<api.Slot> {
    return this.#requestSlot(undefined, buildSlotPath(publication, slot), undefined, options);
  }

  /** Updates the fields present in `change`. A change of party closes the slot's stream with `view_changed`. */
  async update(publication: string, slot: string, change: api.SlotChange, options?: CallOptions) {
    return this.#requestSlot("PATCH", buildSlotPath(publication, slot), JSON.stringify(change), options);
  }

  /** Acknowledges every record through `cursor`. If `generation` is set and outdated, fails with `superseded`. */
  async ack(publication: string, slot: string, ack: { cursor: number; generation?: number }, options?: CallOptions) {
    return this.#requestSlot("POST", `${buildSlotPath(publication, slot)}/ack`, JSON.stringify(ack), options);
  }

  /** Moves a slot forward or backward. Its subscription continues from the new position. */
  async seek(publication: string, slot: string, position: api.Position, options?: CallOptions): Promise<api.Slot> {
    const body = JSON.stringify({ cursor_hlc: encodePosition(position) });
    return this.#requestSlot("POST", `${buildSlotPath(publication, slot)}/seek`, body, options);
  }

  /** Clears `view_changed` without moving the slot, which then skips the earlier records that its view gained. */
  acceptView(publication: string, slot: string, options?: CallOptions): Promise<api.Slot> {
    return this.seek(publication, slot, "current", options);
  }

  async delete(publication: string, slot: string, options?: CallOptions): Promise<void> {
    return this.deleteResource(buildSlotPath(publication, slot), options);
  }

  async #requestSlot(
    method: RequestSpec["method"],
    path: string,
    body?: string,
    options?: CallOptions,
  ): Promise<api.Slot> {
    const text = await this.transport.requestText({ method, path, body, signal: options?.signal });
    const slot = parseObject(text) as api.Slot;
    attachRawSelect([slot], text);
    return slot;
  }
}

export class Keys extends Routes {
  /** Only this response contains the token. */
  create(key: api.NewKey, options?: CallOptions): Promise<api.Key & { token: string }> {
    return this.requestJson("POST", "/v1/keys", key, options);
  }

  list(options?: ListOptions): Promise<api.Key[]> {
    return this.listAll("/v1/keys", "keys", options);
  }

  async get(id: string, options?: CallOptions): Promise<api.Key> {
    return this.requestJson(undefined, buildPath`/v1/keys/${id}`, undefined, options);
  }

  /** Returns the caller's own key or session. */
  me(options?: CallOptions): Promise<api.Key> {
    return this.requestJson(undefined, "/v1/me", undefined, options);
  }

  /** Revokes a key and its sessions, and ends their streams. */
  async delete(id: string, options?: RevokeOptions): Promise<void> {
    return this.deleteResource(buildPath`/v1/keys/${id}`, options, { cascade: options?.cascade ? "true" : undefined });
  }
}

export class Sessions extends Routes {
  /** Creates a short-lived key with only the listed rights. In a browser this also sets the session cookie. */
  create(session: api.NewSession, options?: CallOptions): Promise<api.Session> {
    return this.requestJson("POST", "/v1/sessions", session, options);
  }

  async delete(id: string, options?: CallOptions): Promise<void> {
    return this.deleteResource(buildPath`/v1/sessions/${id}`, options);
  }
}

export class ClusterRoutes extends Routes {
  get(options?: CallOptions): Promise<api.Cluster> {
    return this.requestJson(undefined, "/v1/cluster", undefined, options);
  }

  async removeMember(name: string, options?: CallOptions): Promise<void> {
    return this.deleteResource(buildPath`/v1/cluster/members/${name}`, options);
  }

  /** Streams a backup for `plait restore`. The stream errors if the download is truncated. */
  async backup({ signal }: CallOptions = {}): Promise<ReadableStream<Uint8Array>> {
    const body = await this.transport.sendWithRetries({ path: "/v1/backup", signal }, ({ body }) =>
      Promise.resolve(body),
    );
    if (!body) throw new PlaitError("bad_response", "the backup has no body");
    return body.pipeThrough(new TransformStream<Uint8Array, Uint8Array>(), { signal });
  }
}
