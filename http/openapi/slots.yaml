paths:
  /v1/slots:
    get:
      operationId: listAllSlots
      tags: [slots]
      summary: List the caller's slots across publications
      parameters: &paging
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses: &list
        "200":
          description: A page of slots.
          content:
            application/json:
              schema:
                type: object
                required: [slots]
                properties:
                  slots: {type: array, items: {$ref: "#/components/schemas/Slot"}}
                  next: {$ref: "#/components/schemas/Next"}
        default: &problem {$ref: "#/components/responses/Rejected"}

  /v1/publications/{pub}/slots:
    parameters:
      - $ref: "#/components/parameters/pub"
    get:
      operationId: listSlots
      tags: [slots]
      summary: List the caller's slots on a publication
      parameters: *paging
      responses: *list
    post:
      operationId: createSlot
      tags: [slots]
      summary: Create a slot
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: {$ref: "#/components/schemas/Label", description: Unique within the publication and party.}
                cursor_hlc: {$ref: "#/components/schemas/StartPosition", default: 0}
                ack:
                  $ref: "#/components/schemas/AckMode"
                  description: If omitted, the slot is auto until an ACK raises `acked_hlc`, and then explicit.
                select: {$ref: "#/components/schemas/Selection"}
                party: {$ref: "#/components/schemas/Label", description: The creator's unless an admin names another.}
                public_only: {$ref: "#/components/schemas/PublicOnly", description: The slot then has no party. Not with `party`.}
      responses:
        "201": &slot
          description: The slot.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Slot"}
        default: *problem

  /v1/publications/{pub}/slots/{slot}:
    parameters: &path
      - $ref: "#/components/parameters/pub"
      - name: slot
        in: path
        required: true
        description: A slot's id or name. An admin's ACK of another party's slot needs the id (`slot_id_required`).
        schema: {type: string}
    get:
      operationId: getSlot
      tags: [slots]
      summary: Get a slot
      responses: &one {"200": *slot, default: *problem}
    patch:
      operationId: updateSlot
      tags: [slots]
      summary: Change a slot's ACK mode or party
      description: |
        With `ack`, both positions become the present resume position, so nothing is skipped or replayed.
        A change of party ends the stream with `view_changed`, and sets the slot's `view_changed` if the slot has
        passed records that the new party would see.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                ack: {$ref: "#/components/schemas/AckMode"}
                public_only: {$ref: "#/components/schemas/PublicOnly"}
                party: {type: [string, "null"], maxLength: 256, x-omitempty: true, description: Admin only.}
                all_parties: {type: boolean, description: Admin only.}
      responses: *one
    delete:
      operationId: deleteSlot
      tags: [slots]
      summary: Delete a slot
      responses:
        "204": {description: Deleted. Its stream is closed.}
        default: *problem

  /v1/publications/{pub}/slots/{slot}/ack:
    parameters: *path
    post:
      operationId: ack
      tags: [slots]
      summary: Acknowledge everything through a cursor
      description: Responds once a majority has it on disk. It never moves a slot back.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [cursor]
              properties:
                cursor:
                  $ref: "#/components/schemas/Cursor"
                  description: |
                    A number under 10^14 is Unix milliseconds. A non-zero one before 2020, or a time over an hour
                    ahead, is `invalid_value`.
                generation: {$ref: "#/components/schemas/Count", description: From `ready`. An older one is `superseded`.}
      responses: *one

  /v1/publications/{pub}/slots/{slot}/seek:
    parameters: *path
    post:
      operationId: seek
      tags: [slots]
      summary: Move a slot either way (admin), or accept a changed view
      description: |
        Raises `generation` and `seeks`, clears `view_changed`, and closes the stream with `seeked`.
        A key with `consume` may seek only to `current`, or to the slot's present `cursor_hlc` or `acked_hlc`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [cursor_hlc]
              properties:
                cursor_hlc:
                  $ref: "#/components/schemas/StartPosition"
                  description: Also `current`, the slot's resume position. A time over an hour ahead is `invalid_value`.
      responses: *one

components:
  schemas:
    AckMode:
      description: An auto slot resumes after `cursor_hlc`, which delivery moves. An explicit one resumes after `acked_hlc`.
      type: string
      enum: [auto, explicit]
    PublicOnly:
      description: |
        Lets a slot with neither a party nor all parties pass the records that have an audience.
        Without it, such a slot stops before the first one with `party_required`.
      type: boolean
    Slot:
      type: object
      required: [id, publication_id, name, cursor_hlc, acked_hlc, ack, select, party, all_parties, created_at_ms,
        public_only, session, view, view_changed, expired, lost_records, last_ack_ms, connected, node,
        generation, seeks, lag_records, lag_ms]
      properties:
        id: {$ref: "#/components/schemas/SlotId"}
        publication_id: {$ref: "#/components/schemas/PublicationId"}
        name: {$ref: "#/components/schemas/Label"}
        cursor_hlc: {$ref: "#/components/schemas/Cursor"}
        acked_hlc: {$ref: "#/components/schemas/Cursor"}
        ack: {$ref: "#/components/schemas/AckMode"}
        select: {$ref: "#/components/schemas/Selection"}
        party: {type: [string, "null"], description: Whose view the slot delivers.}
        all_parties: {type: boolean}
        public_only: {$ref: "#/components/schemas/PublicOnly"}
        session:
          description: In the sessions' namespace. It holds nothing back from retention, and is deleted after a week without use.
          type: boolean
        view: {$ref: "#/components/schemas/View"}
        view_changed:
          description: Its view gained records at or before its position. Until a seek, a read that sends `view` is rejected.
          type: boolean
        expired: {type: boolean, description: Retention removed records that it had not consumed.}
        lost_records: {$ref: "#/components/schemas/Count", description: How many. 0 unless `expired`.}
        created_at_ms: {$ref: "#/components/schemas/Millis"}
        last_ack_ms: {$ref: "#/components/schemas/MillisOrNull"}
        connected: {type: boolean}
        node: {type: [string, "null"], description: The member that serves its stream.}
        generation:
          $ref: "#/components/schemas/Count"
          description: Raised by each new stream and each seek. No value is used again under the same slot name.
        seeks: {$ref: "#/components/schemas/Count"}
        lag_records: {$ref: "#/components/schemas/Count", description: The covered agents' records after the resume position.}
        lag_ms: {$ref: "#/components/schemas/Count"}
