paths:
  /healthz:
    get:
      operationId: health
      tags: [operations]
      summary: Check that the process lives
      security: []
      responses:
        "200":
          description: The process is running.
          content: &status
            application/json:
              schema: {type: object}
        default: &problem {$ref: "#/components/responses/Rejected"}

  /readyz:
    get:
      operationId: readiness
      tags: [operations]
      summary: Check that the node is in a quorum and caught up
      security: []
      responses:
        "200": {description: The node is ready. Otherwise the status is 503., content: *status}
        default: *problem

  /openapi.json:
    get:
      operationId: spec
      tags: [operations]
      summary: Get this document
      security: []
      responses:
        "200":
          description: The document.
          content:
            application/json:
              schema: {type: object}
        default: *problem

  /:
    get:
      operationId: console
      tags: [operations]
      summary: Get the web console
      security: []
      responses:
        "200": {description: Its page., content: {text/html: {}}}
        default: *problem

  /metrics:
    get:
      operationId: metrics
      tags: [operations]
      summary: Get this node's Prometheus metrics
      description: &restricted Forbidden to a session and to a key with a party, unless it has `admin` or `monitor`.
      responses:
        "200": {description: The metrics., content: {text/plain: {}}}
        default: *problem

  /v1/cluster:
    get:
      operationId: getCluster
      tags: [operations]
      summary: Describe the members and what is stored
      description: *restricted
      responses:
        "200":
          description: The cluster.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Cluster"}
        default: *problem

  /v1/cluster/members/{name}:
    delete:
      operationId: removeMember
      tags: [operations]
      summary: Remove a member (admin)
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "204": {description: Removed.}
        default: *problem

  /v1/backup:
    get:
      operationId: backup
      tags: [operations]
      summary: Stream a consistent backup (admin)
      responses:
        "200": {description: The bytes that `plait restore` reads., content: {application/octet-stream: {}}}
        default: *problem

  /debug/pprof/{name}:
    get:
      operationId: profile
      tags: [operations]
      summary: Get a Go profile of this node (admin)
      parameters:
        - name: name
          in: path
          required: true
          description: "`heap`, `goroutine`, `profile`, `trace` or another of Go's. Without one, their index."
          schema: {type: string}
        - {name: seconds, in: query, schema: {type: integer}}
        - {name: debug, in: query, schema: {type: integer}}
        - {name: gc, in: query, schema: {type: integer}}
      responses:
        "200": {description: The profile., content: {application/octet-stream: {}, text/plain: {}, text/html: {}}}
        default: *problem

components:
  schemas:
    Cluster:
      type: object
      required: [leader, members, head, stored_bytes, earliest, feature_level, expired_slot_count, expired_slots, holds,
        retention, foreign_nodes]
      properties:
        leader: {type: [string, "null"], description: A member's name.}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        head: {$ref: "#/components/schemas/Cursor"}
        stored_bytes: {$ref: "#/components/schemas/Count"}
        earliest: {$ref: "#/components/schemas/Cursor", description: The oldest position that is still valid after retention.}
        feature_level:
          description: The committed feature level. It rises when every member supports the next one.
          type: integer
          minimum: 1
        retention:
          description: The limits in force, which are the most generous among the voters'. 0 is no limit.
          type: object
          required: [age_ms, bytes, disagreement]
          properties:
            age_ms: {$ref: "#/components/schemas/Count"}
            bytes: {$ref: "#/components/schemas/Count"}
            disagreement: {type: boolean, description: Whether the voters' limits differ.}
        foreign_nodes:
          description: The addresses of nodes with this cluster's secret that belong to another cluster, met in the last 10 s.
          type: array
          items: {type: string}
        expired_slot_count: {$ref: "#/components/schemas/Count", description: The slots that retention has passed.}
        expired_slots:
          description: Up to 20 of those slots. Empty unless the caller has `admin` or `monitor`.
          type: array
          maxItems: 20
          items:
            type: object
            required: [publication_id, slot_id, name, lost_records]
            properties:
              publication_id: {$ref: "#/components/schemas/PublicationId"}
              slot_id: {$ref: "#/components/schemas/SlotId"}
              name: {$ref: "#/components/schemas/Label"}
              lost_records: {$ref: "#/components/schemas/Count"}
        holds:
          description: The slots that keep records from being removed. Empty unless the caller has `admin` or `monitor`.
          type: array
          items:
            type: object
            required: [publication_id, slot_id, name, bytes]
            properties:
              publication_id: {$ref: "#/components/schemas/PublicationId"}
              slot_id: {$ref: "#/components/schemas/SlotId"}
              name: {$ref: "#/components/schemas/Label"}
              bytes: {$ref: "#/components/schemas/Count"}
    Member:
      type: object
      required: [name, addr, http, voter, status, applied_index, release, feature_level, disk_free_bytes,
        retain_age_ms, retain_bytes, actors]
      properties:
        name: {type: string}
        addr: {type: string, description: Its cluster address.}
        http: {type: string, description: Where it serves this API.}
        voter: {type: boolean}
        status: {type: string, enum: [alive, dead, left]}
        applied_index: {$ref: "#/components/schemas/Count"}
        release: {type: [string, "null"], description: The version of its binary. Null if it does not report one.}
        feature_level: {type: integer, minimum: 1, description: The highest feature level that it supports.}
        disk_free_bytes: {$ref: "#/components/schemas/CountOrNull", description: Null if unknown.}
        retain_age_ms: {$ref: "#/components/schemas/CountOrNull", description: "Its `--retain-age`: 0 for no limit, null if unknown."}
        retain_bytes: {$ref: "#/components/schemas/CountOrNull", description: "Its `--retain-bytes`: 0 for no limit, null if unknown."}
        actors:
          description: How many are active on the member.
          type: object
          required: [strands, publications, slots]
          properties:
            strands: {$ref: "#/components/schemas/Count"}
            publications: {$ref: "#/components/schemas/Count"}
            slots: {$ref: "#/components/schemas/Count"}
