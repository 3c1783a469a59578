// Wire fields keep the HTTP API's names. Options that only the SDK reads are in camelCase.

/** Where reading starts: a cursor, Unix milliseconds, a time, an RFC 3339 string, `"earliest"` or `"latest"`. */
export type Position = number | Date | "earliest" | "latest" | (string & {});

export type Scalar = string | number | boolean | null;

/** A record filter. A record must match every field that is set. */
export interface Selection {
  types?: string[];
  keys?: string[];
  /** Payload paths, each compared with one value or with any of a list. */
  where?: Record<string, Scalar | Scalar[]>;
  partition?: { index: number; of: number };
}

/** A selection, or its JSON text when a number in `where` has more digits than a double holds. */
export type Select = Selection | string;

export interface CallOptions {
  /** Aborts the call and its retries. An aborted write may still have been applied. */
  signal?: AbortSignal;
}

/** A record to write. Use `rawPayload`, which is JSON text, to preserve digits that a double would lose. */
export type NewRecord = ({ payload: unknown; rawPayload?: never } | { rawPayload: string; payload?: never }) & {
  key?: string;
  type?: string;
  /** The parties that may see it. Absent: every reader of the agent. A confined key must name its own party alone. */
  audience?: string[];
  /** Metadata such as `traceparent`: up to 4 KiB of names and values. */
  headers?: Record<string, string>;
  /** Write only if the strand's last seq is this. */
  expect_seq?: number;
  idempotency_key?: string;
};

export type BatchRecord = NewRecord & { agent_id: string };

/** Confirms that a record is durable on a quorum of nodes. */
export interface Receipt {
  agent_id: string;
  record_id: string;
  content_hash: string;
  seq: number;
  cursor: number;
  /** 2 on a tombstone, else 0. */
  flags: number;
  timestamp_ms: number;
}

/** A stored record. `T` is the payload type that the caller asserts; it is not validated. */
export interface PlaitRecord<T = unknown> extends Receipt {
  event_type: string;
  key?: string;
  type?: string;
  audience?: string[];
  /** On a tombstone: the `record_id` that it deletes. A tombstone's payload is null. */
  deletes?: string;
  /** On a tombstone: the cursor of that record. */
  deletes_cursor?: number;
  headers?: Record<string, string>;
  publication_id?: string;
  slot_id?: string;
  payload: T;
  /** The payload's JSON text as stored, with every digit. */
  rawPayload: string;
}

/** A position that the scan has passed, even if no record up to it was delivered. */
export interface Checkpoint {
  cursor: number;
  caught_up: boolean;
  /** On a strand. */
  seq?: number;
}

export interface HistoryPage<T = unknown> {
  records: PlaitRecord<T>[];
  /** The position scanned, which is where the next page starts. */
  cursor: number;
  /** On a strand: the seq scanned. */
  seq?: number;
  /** May be true for an empty page. */
  has_more: boolean;
  view: string;
  /** True if the read began at `earliest` after retention had removed records of its agents. With `newestFirst`, on the last page. */
  truncated?: boolean;
  /** With `newestFirst`: a subscription from the first page's `head` receives every record that the pages do not have. */
  head?: number;
}

export interface Agent {
  agent_id: string;
  seq: number;
  cursor: number;
}

export interface Publication {
  id: string;
  name: string;
  /** Names and globs. Null covers every agent. */
  agents: string[] | null;
  enabled: boolean;
  created_at_ms: number;
  event_count: number;
  last_event_ms: number | null;
}

export type PublicationChange = Partial<Pick<Publication, "name" | "agents" | "enabled">>;

export type AckMode = "auto" | "explicit";

export interface Slot {
  id: string;
  publication_id: string;
  name: string;
  cursor_hlc: number;
  acked_hlc: number;
  ack: AckMode;
  select: Selection | null;
  /** The JSON text of `select`, with every digit. */
  rawSelect: string;
  party: string | null;
  all_parties: boolean;
  /** Without a party, it skips the records that have an audience and does not stop with `party_required`. */
  public_only: boolean;
  /** Whether it is in the sessions' namespace. */
  session: boolean;
  view: string;
  /** Its view gained records at or before its position. Every subscription fails until a seek. */
  view_changed: boolean;
  /** Retention removed records that it had not consumed. */
  expired: boolean;
  /** The number of those records. 0 unless `expired`. */
  lost_records: number;
  created_at_ms: number;
  last_ack_ms: number | null;
  connected: boolean;
  /** The member that serves its stream. */
  node: string | null;
  generation: number;
  seeks: number;
  lag_records: number;
  lag_ms: number;
}

export interface NewSlot {
  name: string;
  cursor_hlc?: Position;
  /** The SDK's default is `"explicit"`. */
  ack?: AckMode;
  select?: Select;
  party?: string;
  /** Creates it without a party, also for an admin. Not with `party`. */
  public_only?: boolean;
}

/** Only an admin can change `party` and `all_parties`. */
export type SlotChange = Partial<Pick<Slot, "ack" | "public_only" | "party" | "all_parties">>;

export interface Rights {
  admin: boolean;
  /** Agent globs. */
  write: string[];
  /** Agent globs. */
  read: string[];
  /** Agent globs. No route uses this right yet. */
  erase: string[];
  /** Publications to read without a slot: given by id or name, and stored by id. */
  watch: string[];
  /** Publications, as in `watch`, which it includes. It adds their slots. */
  consume: string[];
  /** Globs of the slot names that `consume` may use. Null allows every name, and an empty list allows none. */
  slots: string[] | null;
  /** Reads the metrics, the cluster's status, publications and slots, but no records. */
  monitor: boolean;
  party: string | null;
  all_parties: boolean;
  /** With a `party`: writes records for any audience. A key with a party and without this is confined. */
  any_audience: boolean;
}

export type NewSession = Partial<Rights> & { name?: string; ttl_s?: number };

export type NewKey = NewSession & { name: string };

export interface Key extends Rights {
  id: string;
  name: string;
  session: boolean;
  parent_id: string | null;
  /** The id of the key that created it, through any sessions. */
  made_by: string | null;
  created_at_ms: number;
  expires_at_ms: number | null;
}

export interface Session {
  id: string;
  token: string;
  expires_at_ms: number;
}

export interface Member {
  name: string;
  /** Its cluster address. */
  addr: string;
  /** Its HTTP address. */
  http: string;
  voter: boolean;
  status: "alive" | "dead" | "left";
  applied_index: number;
  actors: { strands: number; publications: number; slots: number };
  /** The version of its binary. Null if it does not report one. */
  release: string | null;
  /** The highest level that it supports. */
  feature_level: number;
  /** Null if unknown. */
  disk_free_bytes: number | null;
  /** 0 for no limit, null if unknown. */
  retain_age_ms: number | null;
  /** 0 for no limit, null if unknown. */
  retain_bytes: number | null;
}

/** A slot whose unread records retention has removed. */
export interface ExpiredSlot {
  publication_id: string;
  slot_id: string;
  name: string;
  lost_records: number;
}

/** A slot whose unread records are retained on disk. */
export interface Hold {
  publication_id: string;
  slot_id: string;
  name: string;
  bytes: number;
}

export interface Cluster {
  /** A member's name; null during an election. */
  leader: string | null;
  members: Member[];
  head: number;
  stored_bytes: number;
  earliest: number;
  holds: Hold[];
  /** The committed level. It rises when every member supports the next one. */
  feature_level: number;
  expired_slot_count: number;
  /** Up to 20 of them. Empty unless the caller has `admin` or `monitor`. */
  expired_slots: ExpiredSlot[];
  /** The limits in force: the most generous among the voters', with 0 for no limit. */
  retention: { age_ms: number; bytes: number; disagreement: boolean };
  /** The addresses of nodes that have this cluster's secret and belong to another cluster. */
  foreign_nodes: string[];
}
