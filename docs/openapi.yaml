openapi: 3.1.0
info:
  title: hutch
  version: "1"
  summary: hutch's own routes, under /v1
  description: |
    Sandboxes, templates, volumes and secrets are made through E2B's API, which its makers describe,
    and agents use MCP at /mcp. These routes are what hutch adds. Later releases may add members to
    any reply. The header X-Request-Id names a request in the server's log. With the header
    Hutch-Tenant, the operator's key acts in the tenant that it names.
  license: { name: Apache-2.0, identifier: Apache-2.0 }
servers:
  - url: http://127.0.0.1:7749
security:
  - apiKey: []
  - bearer: []

paths:
  /v1/whoami:
    get:
      operationId: whoami
      tags: [keys]
      summary: Describes the key that asks
      responses:
        "200": { $ref: "#/components/responses/Key" }
        default: { $ref: "#/components/responses/Error" }

  /v1/keys:
    get:
      operationId: listKeys
      tags: [keys]
      summary: Lists every key. For the operator
      responses:
        "200":
          description: The oldest first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Key" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createKey
      tags: [keys]
      summary: Makes a key. For the operator
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: { type: string }
                tenant: { type: string, description: "Without it, the key gets a new tenant" }
                ttl_seconds: { type: integer, minimum: 1 }
                kind: { $ref: "#/components/schemas/Kind" }
                holds: { $ref: "#/components/schemas/Holds" }
                profiles: { $ref: "#/components/schemas/Only" }
                templates: { $ref: "#/components/schemas/Only" }
      responses:
        "201": { $ref: "#/components/responses/Key" }
        default: { $ref: "#/components/responses/Error" }

  /v1/keys/{key}:
    delete:
      operationId: removeKey
      tags: [keys]
      summary: Removes a key at once. For the operator
      parameters:
        - { name: key, in: path, required: true, description: Its id or name, schema: { type: string } }
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/pairs:
    get:
      operationId: listPairs
      tags: [keys]
      summary: Lists the pairs that can mint keys. For the operator
      responses:
        "200":
          description: The oldest first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Pair" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createPair
      tags: [keys]
      summary: Makes an access key and a secret key. For the operator
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: { type: string }
                tenant: { type: string }
      responses:
        "201":
          description: The pair
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Pair" }
        default: { $ref: "#/components/responses/Error" }

  /v1/pairs/{pair}:
    delete:
      operationId: removePair
      tags: [keys]
      summary: Removes a pair, and every key that it minted. For the operator
      parameters:
        - { name: pair, in: path, required: true, description: Its access key or name, schema: { type: string } }
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/tenants:
    get:
      operationId: listTenants
      tags: [tenants]
      summary: Lists the tenants. For the operator
      responses:
        "200":
          description: The oldest first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Tenant" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/tenants/{name}:
    delete:
      operationId: eraseTenant
      tags: [tenants]
      summary: Erases a tenant, with all that it has. For the operator
      parameters: [$ref: "#/components/parameters/name"]
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/tenants/{name}/block:
    post:
      operationId: blockTenant
      tags: [tenants]
      summary: Pauses a tenant's sandboxes, and refuses its keys. For the operator
      parameters: [$ref: "#/components/parameters/name"]
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/tenants/{name}/unblock:
    post:
      operationId: unblockTenant
      tags: [tenants]
      summary: Takes a tenant's keys again. For the operator
      parameters: [$ref: "#/components/parameters/name"]
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/profiles:
    get:
      operationId: listProfiles
      tags: [sandboxes]
      summary: Lists the ways of isolating a sandbox that work now, and that the key may use
      responses:
        "200":
          description: The profiles
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Profile" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes:
    get:
      operationId: listSandboxes
      tags: [sandboxes]
      summary: Lists all the sandboxes in one reply, with what each uses
      parameters:
        - { name: all_tenants, in: query, description: For the operator, schema: { type: boolean } }
        - { name: ended, in: query, description: The last 1000 to have ended instead, schema: { type: boolean } }
        - { name: id, in: query, description: "Only this one, with all its metadata", schema: { type: string } }
      responses:
        "200":
          description: The latest first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/SandboxRow" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/processes:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: listProcesses
      tags: [sandboxes]
      summary: Lists every process in a running sandbox. It takes control or a grant
      responses:
        "200":
          description: Parents before their children
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Process" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/ports:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: listPorts
      tags: [sandboxes]
      summary: Lists the TCP ports on which a running sandbox listens
      responses:
        "200":
          description: The lowest first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Port" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/ended-sandboxes:
    get:
      operationId: listEndedSandboxes
      tags: [sandboxes]
      summary: Lists the tenant's last 1,000 sandboxes to have ended within 7 days
      responses:
        "200":
          description: The latest first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Sandbox" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/grants:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: listGrants
      tags: [sandboxes]
      summary: Lists the grants that are in force on a sandbox
      responses:
        "200":
          description: The grants
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Grant" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createGrant
      tags: [sandboxes]
      summary: Lets another key attach to a sandbox for a time
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: It has either key or kind
              required: [ttl_seconds]
              properties:
                key: { type: string, description: "Any key's id, or the name of one of this tenant's" }
                kind: { $ref: "#/components/schemas/Kind" }
                ttl_seconds: { type: integer, minimum: 1 }
      responses:
        "201":
          description: The grant
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Grant" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{id}/grants/{grant}:
    delete:
      operationId: revokeGrant
      tags: [sandboxes]
      summary: Revokes a grant, and cuts off what it let in
      parameters:
        - $ref: "#/components/parameters/id"
        - { name: grant, in: path, required: true, schema: { type: string } }
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/templates/{name}:
    get:
      operationId: getBuiltInTemplate
      tags: [templates]
      summary: Tells how base or code-interpreter-v1 stands
      parameters: [$ref: "#/components/parameters/name"]
      responses:
        "200": { $ref: "#/components/responses/BuiltIn" }
        default: { $ref: "#/components/responses/Error" }

  /v1/templates/{name}/build:
    post:
      operationId: buildBuiltInTemplate
      tags: [templates]
      summary: Starts to build one of those, unless it is built or building
      parameters: [$ref: "#/components/parameters/name"]
      responses:
        "202": { $ref: "#/components/responses/BuiltIn" }
        default: { $ref: "#/components/responses/Error" }

  /v1/uploads/{link}:
    put:
      operationId: uploadBuildFiles
      tags: [templates]
      summary: Takes the files of a build's COPY step, at the URL that E2B's build API gave
      security: []
      parameters:
        - { name: link, in: path, required: true, schema: { type: string } }
      requestBody: { $ref: "#/components/requestBodies/Archive" }
      responses:
        "200": { description: Stored }
        default: { $ref: "#/components/responses/Error" }

  /v1/artifacts:
    parameters: [$ref: "#/components/parameters/key"]
    get:
      operationId: listArtifacts
      tags: [artifacts]
      summary: Lists a workspace's stored files
      parameters:
        - { name: path, in: query, description: A file or a directory, schema: { type: string } }
        - { name: history, in: query, description: With earlier versions, schema: { type: boolean } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/nextToken"
      responses:
        "200":
          description: A page of them
          headers:
            X-Next-Token: { $ref: "#/components/headers/X-Next-Token" }
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Artifact" } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteArtifacts
      tags: [artifacts]
      summary: Deletes a file, or all beneath a directory
      parameters:
        - { name: path, in: query, required: true, description: / means all, schema: { type: string } }
        - { name: purge, in: query, description: With earlier versions, schema: { type: boolean } }
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/artifacts/keys:
    get:
      operationId: listArtifactKeys
      tags: [artifacts]
      summary: Lists the workspace keys that have artifacts, or a history of some
      responses:
        "200":
          description: The last changed first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/ArtifactKey" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/artifacts/content:
    get:
      operationId: getArtifact
      tags: [artifacts]
      summary: Gives a stored file's bytes. It also takes a UCAN
      parameters:
        - $ref: "#/components/parameters/key"
        - { name: path, in: query, schema: { type: string } }
        - { name: cid, in: query, description: Of the version that is wanted, schema: { type: string } }
      responses:
        "200":
          description: The file
          content:
            "*/*": {}
        default: { $ref: "#/components/responses/Error" }

  /v1/blobs:
    post:
      operationId: createBlob
      tags: [artifacts]
      summary: Leaves a value for sandbox_write_file. It also takes a UCAN
      parameters:
        - { name: ttl_seconds, in: query, schema: { $ref: "#/components/schemas/BlobLife" } }
      requestBody:
        required: true
        content:
          application/octet-stream: {}
          application/json:
            schema:
              type: object
              required: [value]
              properties:
                value: { type: string }
                ttl_seconds: { $ref: "#/components/schemas/BlobLife" }
      responses:
        "201":
          description: Its name
          content:
            application/json:
              schema:
                type: object
                required: [blob_id, expires_at]
                properties:
                  blob_id: { type: string }
                  expires_at: { $ref: "#/components/schemas/Time" }
        default: { $ref: "#/components/responses/Error" }

  /v1/skills:
    get:
      operationId: listSkills
      tags: [skills]
      summary: Lists the tenant's skills
      responses:
        "200":
          description: The skills
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Skill" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: addSkill
      tags: [skills]
      summary: Adds a skill, in place of any of the same name
      requestBody: { $ref: "#/components/requestBodies/Archive" }
      responses:
        "201":
          description: The skill
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Skill" }
        default: { $ref: "#/components/responses/Error" }

  /v1/skills/{skill}:
    delete:
      operationId: removeSkill
      tags: [skills]
      summary: Removes a skill
      parameters:
        - { name: skill, in: path, required: true, description: Its name or cid, schema: { type: string } }
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/js/execute:
    post:
      operationId: execute
      tags: [scripts]
      summary: Runs a script that can call tools
      parameters:
        - $ref: "#/components/parameters/key"
        - { name: template, in: query, schema: { type: string } }
        - { name: profile, in: query, schema: { type: string } }
        - { name: persistent, in: query, schema: { type: boolean, default: true } }
        - { name: create, in: query, schema: { enum: [auto, explicit, never], default: auto } }
        - { name: net, in: query, description: "none, all or HOST,...", schema: { type: string } }
        - { name: tools, in: query, description: "The only tools to offer, with commas between", schema: { type: string } }
        - name: mount
          in: query
          description: DIR[:PATH][:ro], for the operator
          schema: { type: array, items: { type: string } }
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [code]
              properties:
                code: { type: string, description: The body of an async function }
                timeout_ms: { type: integer, minimum: 1 }
                call_timeout_ms: { $ref: "#/components/schemas/CallTimeout" }
                tools:
                  description: Tools that the caller answers. With these, the reply is lines of JSON
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: { type: string }
                      description: { type: string }
                      schema: { type: object }
      responses:
        "200":
          description: What came of it, whether or not it failed
          content:
            application/json:
              schema:
                type: object
                required: [result, logs]
                properties:
                  result: {}
                  logs: { $ref: "#/components/schemas/Lines" }
                  output: { type: array, items: { type: object }, description: What it emitted }
                  error: { type: string }
                  warnings: { $ref: "#/components/schemas/Lines" }
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Event" }
        default: { $ref: "#/components/responses/Error" }

  /v1/js/collect:
    post:
      operationId: collect
      tags: [scripts]
      summary: Describes a bundle, and runs no handler
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [bundle]
              properties:
                bundle: { type: string }
      responses:
        "200":
          description: Its one artifact, which is called default
          content:
            application/json:
              schema:
                type: object
                required: [artifacts]
                properties:
                  artifacts:
                    type: object
                    additionalProperties:
                      type: object
                      required: [kind, descriptor]
                      properties:
                        kind: { enum: [tool, workflow] }
                        descriptor: { $ref: "#/components/schemas/Descriptor" }
        "422": { $ref: "#/components/responses/BundleFailure" }
        default: { $ref: "#/components/responses/Error" }

  /v1/js/invoke:
    post:
      operationId: invoke
      tags: [scripts]
      summary: Runs a bundle's handler
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [bundle]
              properties:
                bundle: { type: string }
                artifact: { const: default }
                kind: { const: tool }
                input: {}
                connections: { $ref: "#/components/schemas/Bindings" }
                call_timeout_ms: { $ref: "#/components/schemas/CallTimeout" }
                roots:
                  description: Connections that the caller answers. With these, the reply is lines of JSON
                  type: object
                  additionalProperties:
                    type: object
                    required: [kind]
                    properties:
                      kind: { enum: [single, array] }
                      count: { type: integer }
      responses:
        "200":
          description: What the handler returned
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Output" }
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Event" }
        "422": { $ref: "#/components/responses/BundleFailure" }
        default: { $ref: "#/components/responses/Error" }

  /v1/calls/{id}:
    post:
      operationId: answerCall
      tags: [scripts]
      summary: Answers a call that a script sent back
      parameters: [$ref: "#/components/parameters/id"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: It has either result or error
              properties:
                result: {}
                error:
                  type: [string, object]
                  properties:
                    code: { type: string }
                    message: { type: string }
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/apps:
    get:
      operationId: listApps
      tags: [scripts]
      summary: Lists the tenant's apps
      responses:
        "200":
          description: By name
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/App" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/apps/{name}:
    parameters: [$ref: "#/components/parameters/name"]
    put:
      operationId: publishApp
      tags: [scripts]
      summary: Publishes a bundle as a tool, in place of any app of that name
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [bundle]
              properties:
                bundle: { type: string }
                connections: { $ref: "#/components/schemas/Bindings" }
      responses:
        "200":
          description: The app
          content:
            application/json:
              schema: { $ref: "#/components/schemas/App" }
        "422": { $ref: "#/components/responses/BundleFailure" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: removeApp
      tags: [scripts]
      summary: Removes an app
      responses:
        "204": { description: Done }
        default: { $ref: "#/components/responses/Error" }

  /v1/apps/{name}/run:
    post:
      operationId: runApp
      tags: [scripts]
      summary: Checks the input, and runs an app
      parameters: [$ref: "#/components/parameters/name"]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                input: { type: object }
      responses:
        "200":
          description: What the handler returned
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Output" }
        "422": { $ref: "#/components/responses/BundleFailure" }
        default: { $ref: "#/components/responses/Error" }

  /v1/actions:
    get:
      operationId: listActions
      tags: [scripts]
      summary: Lists the tenant's last 10,000 tool calls
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/nextToken"
      responses:
        "200":
          description: A page of them, the newest first
          headers:
            X-Next-Token: { $ref: "#/components/headers/X-Next-Token" }
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Action" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/mcp-servers:
    get:
      operationId: listUpstreamServers
      tags: [upstream]
      summary: Lists the tenant's upstream MCP servers, or for the operator all
      responses:
        "200": { $ref: "#/components/responses/UpstreamServers" }
        default: { $ref: "#/components/responses/Error" }
    put:
      operationId: replaceUpstreamServers
      tags: [upstream]
      summary: Replaces those that came from the API. For the operator
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, description: In the format of mcp.json }
      responses:
        "200": { $ref: "#/components/responses/UpstreamServers" }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    apiKey: { type: apiKey, in: header, name: X-API-Key }
    bearer: { type: http, scheme: bearer }

  parameters:
    id: { name: id, in: path, required: true, schema: { type: string } }
    name: { name: name, in: path, required: true, schema: { type: string } }
    key: { name: key, in: query, description: The workspace's, schema: { type: string, default: default } }
    limit: { name: limit, in: query, description: No page has over 100, schema: { type: integer, minimum: 1 } }
    nextToken: { name: nextToken, in: query, description: From X-Next-Token, schema: { type: string } }

  headers:
    X-Next-Token: { description: Present if another page follows, schema: { type: string } }

  requestBodies:
    Archive:
      description: A gzipped tar archive
      required: true
      content:
        application/octet-stream: {}

  responses:
    Error:
      description: What failed, why, and what to do. A 429 or a 503 has Retry-After
      content:
        application/json:
          schema:
            type: object
            required: [code, message]
            properties:
              code: { type: integer, description: The status }
              message: { type: string }
    BundleFailure:
      description: The bundle failed
      content:
        application/json:
          schema:
            type: object
            required: [kind, message, logs]
            properties:
              kind: { enum: [bundle, collect, nondeterministic, invoke, network, timeout] }
              message: { type: string }
              logs: { $ref: "#/components/schemas/Lines" }
    Key:
      description: The key
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Key" }
    BuiltIn:
      description: The template
      content:
        application/json:
          schema:
            type: object
            required: [name, status, log]
            properties:
              name: { type: string }
              status: { enum: [absent, building, ready, failed] }
              log: { $ref: "#/components/schemas/Lines" }
              error: { type: string }
    UpstreamServers:
      description: The servers
      content:
        application/json:
          schema:
            type: array
            items:
              type: object
              required: [name, transport, source, state, toolCount, lastError]
              properties:
                name: { type: string }
                transport: { enum: [stdio, http] }
                source: { enum: [file, api] }
                state: { enum: [idle, connecting, ready, error, disabled] }
                toolCount: { type: [integer, "null"] }
                lastError: { type: [string, "null"] }
                tenants: { type: array, items: { type: string }, description: For the operator }

  schemas:
    Time: { type: string, format: date-time }
    TimeOrNever: { type: [string, "null"], format: date-time }
    Lines: { type: array, items: { type: string } }
    Kind: { enum: [user, agent, service] }
    Holds: { type: array, items: { enum: [spawn, manage] }, description: A key with neither can only read }
    Only: { type: [array, "null"], items: { type: string }, description: "The only ones that it may use, or null for all" }
    BlobLife: { type: integer, minimum: 1, maximum: 2592000, default: 86400 }
    CallTimeout: { type: integer, minimum: 1, maximum: 600000, description: How long the caller has to answer a call }

    Key:
      type: object
      required: [id, name, tenant, operator, kind, holds, profiles, templates, created_at, expires_at]
      properties:
        id: { type: string }
        name: { type: string }
        tenant: { type: string }
        operator: { type: boolean }
        kind: { $ref: "#/components/schemas/Kind" }
        holds: { $ref: "#/components/schemas/Holds" }
        profiles: { $ref: "#/components/schemas/Only" }
        templates: { $ref: "#/components/schemas/Only" }
        created_at: { $ref: "#/components/schemas/Time" }
        expires_at: { $ref: "#/components/schemas/TimeOrNever" }
        key: { type: string, description: "The secret, which is shown only as it is made" }

    Pair:
      type: object
      required: [access_key, name, tenant, created_at]
      properties:
        access_key: { type: string }
        name: { type: string }
        tenant: { type: string }
        created_at: { $ref: "#/components/schemas/Time" }
        secret_key: { type: string, description: Shown only as it is made }

    Tenant:
      type: object
      required: [name, blocked, keys, sandboxes, snapshots, created_at]
      properties:
        name: { type: string }
        blocked: { type: boolean }
        keys: { type: integer }
        sandboxes: { type: integer }
        snapshots: { type: integer }
        created_at: { $ref: "#/components/schemas/Time" }

    Profile:
      type: object
      required: [name, label, description, remote, isolated, supports]
      properties:
        name: { type: string }
        label: { type: string }
        description: { type: string }
        remote: { type: boolean }
        isolated: { type: boolean }
        supports: { type: object, additionalProperties: { type: boolean } }
        weaknesses: { $ref: "#/components/schemas/Lines" }

    Sandbox:
      type: object
      description: In the shape of E2B's listing
      required: [sandboxID, templateID, state, startedAt, endAt, cpuCount, memoryMB, diskSizeMB, metadata, profile]
      properties:
        sandboxID: { type: string }
        templateID: { type: string }
        alias: { type: string }
        clientID: { type: string }
        envdVersion: { type: string }
        state: { enum: [running, paused, ended] }
        reason: { type: string, description: Why it ended }
        startedAt: { $ref: "#/components/schemas/Time" }
        endAt: { $ref: "#/components/schemas/Time" }
        cpuCount: { type: integer }
        memoryMB: { type: integer }
        diskSizeMB: { type: integer }
        metadata: { type: object, additionalProperties: { type: string } }
        profile: { type: string }
        isolated: { type: boolean }
        volumeMounts:
          type: array
          items:
            type: object
            properties: { name: { type: string }, path: { type: string } }
        hostMounts:
          type: array
          items:
            type: object
            properties: { source: { type: string }, path: { type: string }, readOnly: { type: boolean } }

    SandboxRow:
      type: object
      required: [id, tenant, state, template, profile, workspace, metadata, cpus, memory_mb, disk_mb, timeout_s, started_at, ends_at, reason, usage, actions]
      properties:
        id: { type: string }
        tenant: { type: string }
        state: { enum: [running, paused, stopped, ended], description: A stopped one was paused with only its files }
        template: { type: string }
        profile: { type: string }
        workspace: { type: [string, "null"] }
        metadata: { type: object, additionalProperties: { type: string }, description: "The pairs that fit in 512 bytes, unless id is given" }
        cpus: { type: integer }
        memory_mb: { type: integer }
        disk_mb: { type: integer }
        timeout_s: { type: integer, description: "The timeout to resume it with: its first, or the default if that is more" }
        started_at: { $ref: "#/components/schemas/Time" }
        ends_at: { $ref: "#/components/schemas/TimeOrNever" }
        reason: { type: [string, "null"], description: Why it ended }
        usage:
          type: [object, "null"]
          description: Its last sample, if one has been taken
          properties:
            cpu_percent: { type: number }
            memory_bytes: { type: integer }
            disk_bytes: { type: integer }
        actions:
          type: array
          description: What this key could do to it now
          items: { enum: [attach, pause, stop, resume, fork, kill] }

    Process:
      type: object
      required: [pid, parent, user, command, cpu_ms, memory_bytes]
      properties:
        pid: { type: integer }
        parent: { type: integer }
        user: { type: string }
        command: { type: string, description: Its first KiB }
        cpu_ms: { type: integer }
        memory_bytes: { type: integer, description: Resident }

    Port:
      type: object
      required: [port, url, public]
      properties:
        port: { type: integer }
        url: { type: string }
        public: { type: boolean, description: "If not, a visit needs the sandbox's traffic token" }

    ArtifactKey:
      type: object
      required: [key, files, bytes, changed_at]
      properties:
        key: { type: string }
        files: { type: integer }
        bytes: { type: integer }
        changed_at: { $ref: "#/components/schemas/Time" }

    Grant:
      type: object
      required: [id, sandbox, key, kind, granted_by, created_at, expires_at]
      properties:
        id: { type: string }
        sandbox: { type: string }
        key: { type: [string, "null"] }
        kind: { enum: [user, agent, service, null] }
        granted_by: { type: string }
        created_at: { $ref: "#/components/schemas/Time" }
        expires_at: { $ref: "#/components/schemas/Time" }

    Artifact:
      type: object
      required: [path, filename, size, cid, storedAt]
      properties:
        path: { type: string }
        filename: { type: string }
        size: { type: integer }
        cid: { type: string }
        storedAt: { $ref: "#/components/schemas/Time" }
        endedAt: { $ref: "#/components/schemas/Time" }
        isLink: { const: true }

    Skill:
      type: object
      required: [cid, name, description, size, created_at]
      properties:
        cid: { type: string }
        name: { type: string }
        description: { type: string }
        size: { type: integer }
        created_at: { $ref: "#/components/schemas/Time" }

    Action:
      type: object
      required: [id, tool, at, outcome, success]
      properties:
        id: { type: string }
        tool: { type: string }
        at: { $ref: "#/components/schemas/Time" }
        outcome: { enum: [running, ok, failed, cancelled, unknown] }
        success: { type: boolean }
        duration_ms: { type: integer }
        parent: { type: string }

    Bindings:
      type: object
      description: For each connection, an upstream server or a list of them
      additionalProperties: { type: [string, array], items: { type: string } }

    Descriptor:
      type: object
      required: [kind, hasHandler]
      properties:
        kind: { enum: [tool, workflow] }
        description: { type: [string, "null"] }
        connections: { type: object }
        annotations: {}
        schedule: {}
        hasHandler: { type: boolean }
        inputJsonSchema: {}
        outputJsonSchema: {}

    App:
      type: object
      required: [name, descriptor, connections, published_at]
      properties:
        name: { type: string }
        descriptor: { $ref: "#/components/schemas/Descriptor" }
        connections: { $ref: "#/components/schemas/Bindings" }
        published_at: { $ref: "#/components/schemas/Time" }

    Output:
      type: object
      required: [output, logs]
      properties:
        output: {}
        logs: { $ref: "#/components/schemas/Lines" }

    Event:
      type: object
      description: >-
        Each line. The first is of type declared. A call has an id to answer at /v1/calls/{id}, and a
        cancel withdraws one. The last is a result, with the members of the plain reply, or an error
      required: [type]
      additionalProperties: true
      properties:
        type: { enum: [declared, call, cancel, result, error] }
        id: { type: string }
