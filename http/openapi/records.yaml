paths:
  /v1/agents:
    get:
      operationId: listAgents
      tags: [records]
      summary: List the agents that the caller may read
      parameters:
        - {name: match, in: query, description: Only the agents that match this glob., schema: {$ref: "#/components/schemas/AgentGlob"}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: A page of agents.
          content:
            application/json:
              schema:
                type: object
                required: [agents]
                properties:
                  agents: {type: array, items: {$ref: "#/components/schemas/Agent"}}
                  next: {$ref: "#/components/schemas/Next"}
        default: &problem {$ref: "#/components/responses/Rejected"}

  /v1/agents/{agent}:
    parameters:
      - $ref: "#/components/parameters/agent_path"
    get:
      operationId: getAgent
      tags: [records]
      summary: Get the position of an agent's last record
      responses:
        "200":
          description: The agent.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Agent"}
        default: *problem

  /v1/agents/{agent}/records:
    parameters:
      - $ref: "#/components/parameters/agent_path"
    post:
      operationId: write
      tags: [records]
      summary: Append a record
      parameters:
        - $ref: "#/components/parameters/idempotency_key"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [payload]
              properties: &draft
                payload: {$ref: "#/components/schemas/Payload"}
                key: {$ref: "#/components/schemas/Label", description: The entity that the record is about.}
                type: {$ref: "#/components/schemas/Label", description: A label to select on.}
                audience: {$ref: "#/components/schemas/Audience"}
                headers: {$ref: "#/components/schemas/Headers"}
                expect_seq: {$ref: "#/components/schemas/Count", description: Write only if this is the strand's last seq.}
                idempotency_key: {$ref: "#/components/schemas/Label", description: Scoped by party and agent.}
      responses:
        "201":
          description: A majority has the record on disk.
          content: &receipt
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
        "200": {description: A duplicate. The receipt is the original one., content: *receipt}
        default: *problem
    get:
      operationId: agentHistory
      tags: [records]
      summary: Read a strand
      parameters:
        - $ref: "#/components/parameters/after_hlc"
        - $ref: "#/components/parameters/after_seq"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/view_query"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/compact"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/before_hlc"
      responses:
        "200": {$ref: "#/components/responses/History"}
        default: *problem

  /v1/agents/{agent}/records/{record}:
    parameters:
      - $ref: "#/components/parameters/agent_path"
      - {name: record, in: path, required: true, schema: {$ref: "#/components/schemas/RecordId"}}
    get:
      operationId: getRecord
      tags: [records]
      summary: Get one record
      description: A record that is hidden from the caller's party is a 404.
      responses:
        "200":
          description: The record.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Record"}
        default: *problem
    delete:
      operationId: deleteRecord
      tags: [records]
      summary: Append a tombstone for a record
      description: The target stays in the log. A retry within the idempotency window returns the same receipt.
      responses:
        "200":
          description: The tombstone's receipt.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TombstoneReceipt"}
        default: *problem

  /v1/records:
    post:
      operationId: writeBatch
      tags: [records]
      summary: Append records
      description: All are written, adjacent in the order, or none. An error response includes the record's `index`.
      parameters:
        - name: atomic
          in: query
          description: With `false`, each record is written or rejected by itself, and the request takes no `Idempotency-Key`.
          schema: {type: boolean, default: true}
        - $ref: "#/components/parameters/idempotency_key"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [records]
              properties:
                records:
                  type: array
                  minItems: 1
                  maxItems: 10000
                  items:
                    type: object
                    additionalProperties: false
                    required: [agent_id, payload]
                    properties:
                      <<: *draft
                      agent_id: {$ref: "#/components/schemas/AgentId"}
      responses:
        "201":
          description: A majority has the records on disk.
          content:
            application/json:
              schema:
                type: object
                required: [records]
                properties:
                  records: {type: array, items: {$ref: "#/components/schemas/Receipt"}}
        "200":
          description: A duplicate, with the original receipts. With `atomic=false`, the outcome of each record.
          content:
            application/json:
              schema:
                type: object
                required: [records]
                properties:
                  records:
                    type: array
                    items:
                      oneOf:
                        - $ref: "#/components/schemas/Receipt"
                        - $ref: "#/components/schemas/RecordError"
        default: *problem

  /v1/publications/{pub}/records:
    parameters:
      - $ref: "#/components/parameters/pub"
    get:
      operationId: publicationHistory
      tags: [records]
      summary: Read a publication
      parameters:
        - $ref: "#/components/parameters/after_hlc"
        - name: slot
          in: query
          description: Read this slot's view from its resume position, without moving it.
          schema: {type: string}
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/view_query"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/compact"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/before_hlc"
      responses:
        "200": {$ref: "#/components/responses/History"}
        default: *problem

components:
  parameters:
    agent_path: {name: agent, in: path, required: true, schema: {$ref: "#/components/schemas/AgentId"}}
    idempotency_key:
      name: Idempotency-Key
      in: header
      description: |
        Makes a retry safe. On a batch it covers the whole batch. Keys that begin with `auto:` are for SDKs:
        a full table evicts them first.
      schema: {$ref: "#/components/schemas/Label"}
    order:
      name: order
      in: query
      description: With `desc`, the newest record is first. That excludes `compact`, `slot`, `wait`, `after_hlc` and `after_seq`.
      schema: {type: string, enum: [asc, desc], default: asc}
    before_hlc:
      name: before_hlc
      in: query
      description: With `order=desc`, records before this position are returned. The default is the head.
      schema: {$ref: "#/components/schemas/StartPosition"}
    compact:
      name: compact
      in: query
      description: Omits the records that had been replaced when the read began. It excludes a selection by `types` or `where`.
      schema: {type: boolean, default: false}
    wait:
      name: wait
      in: query
      description: How long to wait for a record when there is none yet, such as `30s`. At most `5m`.
      schema: {type: string}

  responses:
    History:
      description: A page. It may be empty and still have more.
      content:
        application/json:
          schema:
            type: object
            required: [records, cursor, has_more, view]
            properties:
              records: {type: array, items: {$ref: "#/components/schemas/Record"}}
              cursor: {$ref: "#/components/schemas/Cursor", description: "The position scanned. Send it as `after_hlc`, or with `order=desc` as `before_hlc`."}
              head: {$ref: "#/components/schemas/Cursor", description: "With `order=desc`, the position to stream from."}
              seq: {$ref: "#/components/schemas/Count", description: "On a strand, the seq scanned."}
              has_more: {type: boolean}
              view: {$ref: "#/components/schemas/View"}
              truncated: {$ref: "#/components/schemas/Truncated"}

  schemas:
    Payload:
      description: Any JSON value of up to 1 MiB and 128 levels, stored as written less white space.
    Audience:
      description: |
        The parties that may see the record. Without it, every reader of the agent may.
        A key with a party and without `any_audience` must name its own party alone.
      type: array
      minItems: 1
      maxItems: 256
      items: {$ref: "#/components/schemas/Label"}
    Headers:
      description: Metadata, with up to 4 KiB of names and values. It counts neither in `content_hash` nor when a repeat is compared.
      type: object
      additionalProperties: {type: string}
    AgentGlob:
      description: An agent's name, in which `*` is any run of characters.
      type: string
      pattern: "^[A-Za-z0-9*][A-Za-z0-9._:*-]{0,127}$"
    RecordId:
      description: A UUIDv7.
      type: string
      pattern: "^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$"
    Agent:
      type: object
      required: [agent_id, seq, cursor]
      properties: &position
        agent_id: {$ref: "#/components/schemas/AgentId"}
        seq: {type: integer, format: int64, minimum: 1, description: "The sequence number in the strand, with no gaps."}
        cursor: {$ref: "#/components/schemas/Cursor"}
    Receipt:
      type: object
      required: [agent_id, record_id, content_hash, seq, cursor, flags, timestamp_ms]
      properties: &written
        <<: &identity
          <<: *position
          record_id: {$ref: "#/components/schemas/RecordId"}
          content_hash:
            description: SHA-256 of `record_id` followed by the stored payload. A tombstone has its target's.
            type: string
            pattern: "^[0-9a-f]{64}$"
          flags: {type: integer, enum: [0, 2], description: 2 is a tombstone.}
        timestamp_ms: {$ref: "#/components/schemas/Millis"}
        duplicate: {type: boolean, description: "With `atomic=false`: true if the record had been written before."}
    RecordError:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Problem"}
    TombstoneReceipt:
      type: object
      required: [agent_id, record_id, content_hash, seq, cursor, flags, timestamp_ms, deletes]
      properties:
        <<: *written
        key: {$ref: "#/components/schemas/Label"}
        type: {$ref: "#/components/schemas/Label"}
        deletes: {$ref: "#/components/schemas/RecordId"}
        deletes_cursor: {$ref: "#/components/schemas/Cursor"}
        payload: {type: "null"}
    Record:
      type: object
      required: [agent_id, record_id, content_hash, flags, seq, cursor, event_type, timestamp_ms, payload]
      properties:
        <<: &record
          <<: *identity
          event_type: {type: string, const: record.written}
          key: {$ref: "#/components/schemas/Label"}
          type: {$ref: "#/components/schemas/Label"}
          deletes: {$ref: "#/components/schemas/RecordId", description: A tombstone's target.}
          deletes_cursor: {$ref: "#/components/schemas/Cursor", description: The cursor of that target.}
          headers: {$ref: "#/components/schemas/Headers"}
          audience: {$ref: "#/components/schemas/Audience", description: Shown only to callers that see all parties.}
          payload: {$ref: "#/components/schemas/Payload"}
        timestamp_ms: {$ref: "#/components/schemas/Millis"}
    RecordEvent:
      description: The data of `record.written`. The event's id is `cursor`.
      type: object
      required: [agent_id, record_id, content_hash, flags, seq, cursor, event_type, payload]
      properties:
        <<: *record
        publication_id: {$ref: "#/components/schemas/PublicationId"}
        slot_id: {$ref: "#/components/schemas/SlotId"}
