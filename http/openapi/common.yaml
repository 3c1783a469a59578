openapi: 3.1.0
info:
  title: Plait
  version: "1"
  description: |
    Durable change feeds over plain HTTP. Any node serves any request, and a read sees every write
    that was acknowledged before it began. An unknown field or query parameter is a 400.
servers:
  - url: /
tags:
  - {name: records, description: Write records and read them back.}
  - {name: publications, description: Named feeds over some or all agents.}
  - {name: slots, description: Consumers' server-side cursors.}
  - {name: streams, description: Server-sent events.}
  - {name: keys, description: Keys and sessions.}
  - {name: operations, description: "Health, membership, metrics and backup."}
security:
  - bearer: []
  - cookie: []
  - query: []

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: The token of a key or session.}
    cookie:
      type: apiKey
      in: cookie
      name: plait_session
      description: |
        Sessions only. A write needs `Content-Type: application/json`. Over plain HTTP a request also needs
        `Origin`, `Sec-Fetch-Site`, `Referer` or `X-Requested-With`.
    query: {type: apiKey, in: query, name: access_token, description: "Sessions only, on GET."}

  parameters:
    limit:
      name: limit
      in: query
      schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}
    after:
      name: after
      in: query
      description: The `next` of the previous page.
      schema: {type: string}
    after_hlc:
      name: after_hlc
      in: query
      description: A start position. Records after it are returned.
      schema: {$ref: "#/components/schemas/StartPosition"}
    after_seq:
      name: after_seq
      in: query
      description: |
        Records with a higher seq are returned. Not with `after_hlc`. Send `view` with it, so that a seq that
        `plait recover` discarded is `view_changed`.
      schema: {$ref: "#/components/schemas/Count"}
    select:
      name: select
      in: query
      description: Not with `slot`, which has its own selection.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Selection"}
    view_query:
      name: view
      in: query
      description: The view that the position was saved under. If it is not the current one, the response is `view_changed`.
      schema: {$ref: "#/components/schemas/View"}

  responses:
    Rejected:
      description: The request was rejected.
      headers:
        Retry-After:
          description: Seconds to wait. Sent with 429 and 503.
          schema: {type: integer}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

  schemas:
    Problem:
      description: RFC 9457 problem details. Branch on `code`.
      type: object
      required: [type, title, status, code, detail, retryable]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer, minimum: 400, maximum: 599}
        code: {$ref: "#/components/schemas/ErrorCode"}
        detail: {type: string, minLength: 1, description: What went wrong and what to do.}
        retryable: {type: boolean, description: Whether the same request may succeed later.}
        id: {type: string, description: "With `name_taken`, what has the name."}
        index: {type: integer, minimum: 0, description: The record of a batch that was rejected.}
        seq: {type: integer, minimum: 0, description: "With `seq_mismatch`, the strand's last seq."}
        earliest: {type: integer, minimum: 0, description: "With `cursor_expired`, the oldest position that works."}
    Cursor:
      description: |
        A position in the cluster-wide order, in microseconds of a hybrid logical clock.
        The position before every record is 1577836800000000 (2020-01-01).
      type: integer
      format: int64
      minimum: 0
      maximum: 9007199254740991
    StartPosition:
      description: |
        `0` or `earliest` is the oldest record kept, and `latest` the head. An RFC 3339 time, or a number
        under 10^14 (Unix milliseconds), is that time or the head, whichever is earlier. Any other number is a cursor.
        A non-zero number that lies before 2020 is `invalid_value`: it is a seq, Unix seconds or a truncated cursor.
      type: [integer, string]
      minimum: 0
    Count: {type: integer, format: int64, minimum: 0}
    CountOrNull: {type: [integer, "null"], format: int64, minimum: 0}
    Truncated:
      description: Present and true if the read began at `earliest` after retention had removed records of its agents.
      type: boolean
    Millis: {type: integer, format: int64, minimum: 0, description: Unix milliseconds.}
    MillisOrNull: {type: [integer, "null"], format: int64, minimum: 0, description: Unix milliseconds.}
    Label: {type: string, minLength: 1, maxLength: 256, description: At most 256 bytes.}
    AgentId: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$"}
    PublicationId: {type: string, pattern: "^pub_[0-9a-f]{16}$"}
    SlotId: {type: string, pattern: "^slot_[0-9a-f]{16}$"}
    KeyId: {type: string, pattern: "^key_[0-9a-f]{16}$"}
    Next: {type: string, minLength: 1, description: Present when there is more. Send it as `after`.}
    View:
      description: An opaque fingerprint of the log, the agents covered, the party and the selection.
      type: string
      minLength: 1
    Selection:
      description: Every specified condition must match.
      type: [object, "null"]
      additionalProperties: false
      properties:
        types: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Label"}}
        keys: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Label"}}
        where:
          description: Dotted payload paths, each with a value or a list of values. Tombstones always pass.
          type: object
          additionalProperties: true
        partition:
          description: The records whose xxhash64 of `key` (else of the agent), modulo `of`, is `index`.
          type: object
          additionalProperties: false
          required: [index, of]
          properties:
            index: {type: integer, minimum: 0}
            of: {type: integer, minimum: 1}
