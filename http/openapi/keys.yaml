paths:
  /v1/keys:
    get:
      operationId: listKeys
      tags: [keys]
      summary: List keys and sessions (admin)
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: A page of keys.
          content:
            application/json:
              schema:
                type: object
                required: [keys]
                properties:
                  keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
                  next: {$ref: "#/components/schemas/Next"}
        default: &problem {$ref: "#/components/responses/Rejected"}
    post:
      operationId: createKey
      tags: [keys]
      summary: Create a key (admin)
      requestBody: &grant
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Grant"}
      responses:
        "201":
          description: The key. Its token is not shown again.
          content: &issued
            application/json:
              schema: {$ref: "#/components/schemas/IssuedKey"}
        default: *problem

  /v1/keys/{key}:
    parameters: &path
      - {name: key, in: path, required: true, schema: {$ref: "#/components/schemas/KeyId"}}
    get:
      operationId: getKey
      tags: [keys]
      summary: Get a key (admin)
      responses: &one
        "200":
          description: The key.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Key"}
        default: *problem
    delete:
      operationId: revokeKey
      tags: [keys]
      summary: Revoke a key and its sessions (admin)
      parameters:
        - name: cascade
          in: query
          description: Also revoke every key that descends from it by `made_by`.
          schema: {type: boolean, default: false}
      responses: &revoked
        "204": {description: Revoked. Its streams close within a second.}
        default: *problem

  /v1/me:
    get:
      operationId: getOwnKey
      tags: [keys]
      summary: Describe the caller's key
      responses: *one

  /v1/sessions:
    post:
      operationId: createSession
      tags: [keys]
      summary: Create a short-lived key for a browser
      description: It has only the rights that it names, at most its parent's, and lasts an hour unless `ttl_s` is set.
      requestBody: *grant
      responses:
        "201":
          description: The session.
          headers:
            Set-Cookie: {required: true, description: The HttpOnly cookie `plait_session`., schema: {type: string}}
          content: *issued
        default: *problem

  /v1/sessions/{key}:
    parameters: *path
    delete:
      operationId: endSession
      tags: [keys]
      summary: End a session
      description: The session itself, its parent or an admin may.
      responses: *revoked

components:
  schemas:
    Globs: {type: array, items: {type: string}, description: "Agent names, in which `*` matches any run of characters."}
    Grant:
      type: object
      additionalProperties: false
      properties:
        <<: &rights
          name: {type: string, maxLength: 256}
          admin: {type: boolean}
          write: {$ref: "#/components/schemas/Globs"}
          read: {$ref: "#/components/schemas/Globs"}
          party: {type: [string, "null"], maxLength: 256}
          all_parties: {type: boolean, description: Sees records whatever their audience.}
          any_audience:
            description: |
              With a `party`, may write and delete records of any audience, and not only those for that party alone.
              `admin` and `all_parties` include it.
            type: boolean
          monitor:
            description: Reads `/metrics`, `/v1/cluster`, publications and slots. It grants no access to records and no modifications.
            type: boolean
          erase: {$ref: "#/components/schemas/Globs", description: Agents whose records it may erase. No route uses it yet.}
          slots:
            description: |
              Globs of the slot names that `consume` may use. Null allows every name, and an empty list none.
              A session that omits it gets its parent's globs, and uses the sessions' namespace unless it has `admin`.
            type: [array, "null"]
            items: {type: string}
        consume: {type: array, items: {type: string}, description: "Publications, by id or name: `watch`, and their slots."}
        watch:
          description: "Publications, by id or name: their settings, history and streams, without a slot."
          type: array
          items: {type: string}
        ttl_s: {type: integer, minimum: 1}
    Key:
      type: object
      required: [id, name, admin, write, read, consume, watch, slots, erase, monitor, party, all_parties, any_audience,
        session, parent_id, made_by, created_at_ms, expires_at_ms]
      properties: &key
        <<: *rights
        id: {$ref: "#/components/schemas/KeyId"}
        consume: {type: array, items: {$ref: "#/components/schemas/PublicationId"}}
        watch: {type: array, items: {$ref: "#/components/schemas/PublicationId"}}
        made_by:
          description: The key that created it, through any sessions. Null for the root key and for keys stored at feature level 1.
          type: [string, "null"]
        session: {type: boolean}
        parent_id: {type: [string, "null"], description: The key that a session ends with.}
        created_at_ms: {$ref: "#/components/schemas/Millis"}
        expires_at_ms: {$ref: "#/components/schemas/MillisOrNull"}
    IssuedKey:
      type: object
      required: [id, token, expires_at_ms]
      properties:
        <<: *key
        token: {type: string, minLength: 16}
