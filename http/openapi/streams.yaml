paths:
  /v1/publications/{pub}/stream:
    parameters:
      - $ref: "#/components/parameters/pub"
    get:
      operationId: followPublication
      tags: [streams]
      summary: Follow a publication, backfill then live
      description: Specify `slot` for a cursor that the server stores, or `after_hlc` for one that the client stores.
      parameters:
        - name: slot
          in: query
          description: |
            A slot's id or name. This stream takes it over from any other.
            An admin needs the id for another party's slot (`slot_id_required`).
          schema: {type: string}
        - $ref: "#/components/parameters/after_hlc"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/view_query"
        - $ref: "#/components/parameters/compact"
        - &format
          name: format
          in: query
          description: "`batch` sends `records` events in place of `record.written`."
          schema: {type: string, enum: [batch]}
        - &last_event_id_query
          name: lastEventId
          in: query
          description: Counts as `Last-Event-ID`, for EventSource polyfills. The header has precedence.
          schema: {$ref: "#/components/schemas/Cursor"}
        - &last_event_id
          name: Last-Event-ID
          in: header
          description: Overrides the position in the URL and an auto slot's cursor. An explicit slot ignores it.
          schema: {$ref: "#/components/schemas/Cursor"}
      responses: &stream
        "200": {$ref: "#/components/responses/Stream"}
        default: {$ref: "#/components/responses/Rejected"}

  /v1/agents/{agent}/stream:
    parameters:
      - $ref: "#/components/parameters/agent_path"
    get:
      operationId: followAgent
      tags: [streams]
      summary: Follow a strand, backfill then live
      parameters:
        - $ref: "#/components/parameters/after_seq"
        - $ref: "#/components/parameters/after_hlc"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/view_query"
        - $ref: "#/components/parameters/compact"
        - *format
        - *last_event_id_query
        - *last_event_id
      responses: *stream

  /api/v1/changes:
    get:
      operationId: followChanges
      tags: [streams]
      summary: Follow all that the caller may read, live only
      description: |
        Sends `ready`, `record.written`, `gap` and `closed`, and a `: keep-alive` comment when quiet.
        A client that has stopped reading and is over 1,024 frames behind loses the oldest, and gets `gap`.
      parameters:
        - name: agents
          in: query
          description: Only these agents.
          explode: false
          schema: {type: array, items: {$ref: "#/components/schemas/AgentId"}}
        - $ref: "#/components/parameters/select"
        - *format
        - {name: lastEventId, in: query, description: "Ignored, as `Last-Event-ID` is.", schema: {type: string}}
      responses: *stream

components:
  responses:
    Stream:
      description: |
        Server-sent events, each with one `data:` line whose schema is under `x-events`. An `id:` is always a cursor.
        With `Accept: text/event-stream`, what would be a 429, 503 or 504 is a 200 with only `closed`.
      headers:
        Cache-Control: {required: true, schema: {type: string, const: "no-cache, no-transform"}}
        X-Accel-Buffering: {required: true, schema: {type: string, const: "no"}}
      content:
        text/event-stream:
          schema: {type: string}
          x-events:
            ready: {$ref: "#/components/schemas/ReadyEvent"}
            record.written: {$ref: "#/components/schemas/RecordEvent"}
            records: {$ref: "#/components/schemas/RecordsEvent"}
            checkpoint: {$ref: "#/components/schemas/CheckpointEvent"}
            heartbeat: {$ref: "#/components/schemas/HeartbeatEvent"}
            gap: {$ref: "#/components/schemas/GapEvent"}
            closed: {$ref: "#/components/schemas/ClosedEvent"}

  schemas:
    ReadyEvent:
      description: The first event. Its id is the start position.
      type: object
      required: [cursor, view, heartbeat_ms]
      properties:
        cursor: {$ref: "#/components/schemas/Cursor"}
        view: {$ref: "#/components/schemas/View"}
        heartbeat_ms: {type: integer, minimum: 1, description: The longest that a healthy stream is silent.}
        generation: {$ref: "#/components/schemas/Count", description: On a slot.}
        seeks: {$ref: "#/components/schemas/Count", description: On a slot.}
        truncated: {$ref: "#/components/schemas/Truncated"}
        publication_id: {$ref: "#/components/schemas/PublicationId", description: With `format=batch`.}
        slot_id: {$ref: "#/components/schemas/SlotId", description: With `format=batch`.}
    RecordsEvent:
      description: |
        Consecutive records, as one array for each field. Its id is the last record's cursor.
        `key`, `type` and `extra` are omitted if they would have only nulls.
      type: object
      required: [first_cursor, cursor_delta, seq, agent_id, record_id, content_hash, payload_bytes, payload]
      properties:
        first_cursor: {$ref: "#/components/schemas/Cursor"}
        cursor_delta: {type: array, items: {$ref: "#/components/schemas/Count"}, description: Each cursor less the one before it. The first is 0.}
        seq: {type: array, items: {$ref: "#/components/schemas/Count"}}
        agent_id: {type: array, items: {$ref: "#/components/schemas/AgentId"}}
        record_id: {type: array, items: {$ref: "#/components/schemas/RecordId"}}
        content_hash: {type: array, items: {type: string, pattern: "^[0-9a-f]{64}$"}}
        key: {type: array, items: {type: [string, "null"]}}
        type: {type: array, items: {type: [string, "null"]}}
        extra:
          description: A record's other fields, or null if it has `flags` 0 and no others.
          type: array
          items:
            type: [object, "null"]
            required: [flags]
            properties:
              audience: {$ref: "#/components/schemas/Audience"}
              flags: {type: integer, enum: [0, 2]}
              deletes: {$ref: "#/components/schemas/RecordId"}
              deletes_cursor: {$ref: "#/components/schemas/Cursor"}
              headers: {$ref: "#/components/schemas/Headers"}
        payload_bytes: {type: array, items: {$ref: "#/components/schemas/Count"}, description: The length of each payload's text in UTF-8.}
        payload: {type: array, items: {$ref: "#/components/schemas/Payload"}, description: Always the last member.}
    CheckpointEvent:
      description: Everything in the view through `cursor` has been sent. Its id is `cursor`.
      type: object
      required: [cursor, caught_up]
      properties:
        cursor: {$ref: "#/components/schemas/Cursor"}
        caught_up: {type: boolean}
        seq: {$ref: "#/components/schemas/Count", description: On a strand.}
    HeartbeatEvent:
      type: object
      required: [event]
      properties:
        event: {type: string, const: heartbeat}
        publication_id: {type: [string, "null"]}
        slot: {type: [string, "null"]}
    GapEvent:
      description: Records in this range were dropped from the stream. History has them.
      type: object
      required: [after, through]
      properties:
        after: {$ref: "#/components/schemas/Cursor"}
        through: {$ref: "#/components/schemas/Cursor"}
    ClosedEvent:
      description: "The last event. With `superseded`, its frame has a `retry:` of a day, which keeps an EventSource away."
      type: object
      required: [reason, retry]
      properties:
        reason:
          type: string
          enum: [superseded, seeked, disabled, deleted, revoked, expired, view_changed, party_required, cursor_expired,
            shutdown, unavailable]
        retry: {type: boolean, description: Whether to connect again.}
