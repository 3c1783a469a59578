paths:
  /v1/publications:
    get:
      operationId: listPublications
      tags: [publications]
      summary: List the publications that the caller may watch, consume or monitor
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: A page of publications.
          content:
            application/json:
              schema:
                type: object
                required: [publications]
                properties:
                  publications: {type: array, items: {$ref: "#/components/schemas/Publication"}}
                  next: {$ref: "#/components/schemas/Next"}
        default: &problem {$ref: "#/components/responses/Rejected"}
    post:
      operationId: createPublication
      tags: [publications]
      summary: Create a publication (admin)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties: &settings
                name: {$ref: "#/components/schemas/Label", description: "Unique, and not in the form of an id."}
                agents:
                  description: Names and globs. Null covers all agents.
                  type: [array, "null"]
                  x-omitempty: true
                  minItems: 1
                  maxItems: 10000
                  items: {$ref: "#/components/schemas/AgentGlob"}
                enabled: {type: boolean, description: Defaults to true on a new publication.}
      responses:
        "201": &publication
          description: The publication.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Publication"}
        default: *problem

  /v1/publications/{pub}:
    parameters:
      - $ref: "#/components/parameters/pub"
    get:
      operationId: getPublication
      tags: [publications]
      summary: Get a publication
      responses: {"200": *publication, default: *problem}
    patch:
      operationId: updatePublication
      tags: [publications]
      summary: Change a publication (admin)
      description: An absent field stays as it is. Disabling ends open streams and keeps the slots.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: *settings}
      responses: {"200": *publication, default: *problem}
    delete:
      operationId: deletePublication
      tags: [publications]
      summary: Delete a publication and its slots (admin)
      responses:
        "204": {description: Deleted. Its streams are closed.}
        default: *problem

components:
  parameters:
    pub: {name: pub, in: path, required: true, description: A publication's id or name., schema: {type: string}}

  schemas:
    Publication:
      type: object
      required: [id, name, agents, enabled, created_at_ms, event_count, last_event_ms]
      properties:
        <<: *settings
        id: {$ref: "#/components/schemas/PublicationId"}
        created_at_ms: {$ref: "#/components/schemas/Millis"}
        event_count: {$ref: "#/components/schemas/Count", description: Records written while covered and enabled.}
        last_event_ms: {$ref: "#/components/schemas/MillisOrNull"}
