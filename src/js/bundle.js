// Loading a CommonJS bundle that defines a tool or a workflow, to describe it or to run it.
import { evaluate, stage } from "host";
import { call, lazyProxy } from "./bridge.js";
import { findFault } from "./schema.js";

/**
 * @typedef {{decl: string, integration?: string, description?: string}} Declaration
 * @typedef {{kind: string, definition: any}} Artifact
 * @typedef {{kind: string, count?: number}} Root
 */

/** An error whose kind is not its job's. */
export class Failure extends Error {
  /**
   * @param {string} kind
   * @param {unknown} cause
   */
  constructor(kind, cause) {
    super();
    this.kind = kind;
    this.cause = cause;
  }
}

/** @param {Artifact[]} defined */
function modules(defined) {
  const define = (/** @type {string} */ kind) => (/** @type {unknown} */ definition) => {
    defined.push({ kind, definition });
    return definition;
  };
  const declare =
    (/** @type {string} */ decl) =>
    (/** @type {string} */ integration, /** @type {Partial<Declaration>} */ options) => ({
      decl,
      integration,
      description: options?.description,
    });
  return new Map(
    Object.entries({
      "executor:app": {
        defineTool: define("tool"),
        defineWorkflow: define("workflow"),
        connection: declare("single"),
        connections: declare("array"),
        catalog: () => ({ decl: "catalog" }),
      },
      "executor:ui": { config() {}, useQuery: () => ({}), useTool: () => ({}) },
      "executor:ui/components": {},
    }),
  );
}

/**
 * @param {string} source
 * @returns {Artifact}
 */
function load(source) {
  /** @type {Artifact[]} */
  const defined = [];
  const known = modules(defined);
  const module = { exports: /** @type {any} */ ({}) };
  const require = (/** @type {string} */ id) => {
    if (known.has(id)) return known.get(id);
    throw new Error(`the bundle requires "${id}", which is not here: inline it, or do without it`);
  };
  try {
    evaluate(`(function (module, exports, require) {${source}\n})`, "bundle.js")(
      module,
      module.exports,
      require,
    );
  } catch (error) {
    if (error instanceof SyntaxError)
      error.message += ". A bundle is CommonJS, as `esbuild --bundle --format=cjs` makes it";
    throw new Failure("bundle", error);
  }

  const published = /** @type {any} */ (globalThis).__artifact;
  const definition = published?.default ?? published ?? module.exports?.default;
  const artifact = defined.find((each) => each.definition === definition) ??
    defined.at(-1) ?? {
      kind: definition?.run && !definition.handler ? "workflow" : "tool",
      definition,
    };
  if (typeof artifact.definition !== "object" || !artifact.definition)
    throw new Failure(
      "bundle",
      "the bundle defines nothing: call defineTool({...}) from executor:app",
    );
  return artifact;
}

/** @param {any} schema */
function isJsonSchema(schema) {
  const keywords = ["type", "properties", "required", "$ref", "allOf", "anyOf", "oneOf"];
  return (
    Object.getPrototypeOf(schema) === Object.prototype &&
    keywords.some((keyword) => keyword in schema && !schema[keyword]?.["~standard"])
  );
}

/**
 * Takes what the bundle can convert, a Standard JSON Schema such as zod's, or a JSON Schema.
 * @param {any} schema
 * @param {"input" | "output"} side
 */
function toJsonSchema(schema, side) {
  const { __zodToJson, __zodToJsonOutput = __zodToJson } = /** @type {any} */ (globalThis);
  const convert = side === "input" ? __zodToJson : __zodToJsonOutput;
  if (!schema) return undefined;
  if (convert) return convert(schema);
  if (schema["~standard"])
    return schema["~standard"].jsonSchema?.[side]({ target: "draft-2020-12" });
  return isJsonSchema(schema) ? schema : undefined;
}

/**
 * @param {any} definition
 * @returns {[string, Declaration][]}
 */
function rolesOf(definition) {
  return Object.entries(definition.connections ?? {}).map(([role, declared]) => {
    if (!["single", "array", "catalog"].includes(declared?.decl))
      throw new Failure(
        "bundle",
        `connections.${role} must come from connection(), connections() or catalog()`,
      );
    const { decl, integration, description } = declared;
    return [role, { decl, integration, description }];
  });
}

/** @param {{source: string, nowMs: number, seed: number, mirrored: boolean, needsSchema: boolean}} request */
export async function collect({ source, nowMs, seed, mirrored, needsSchema }) {
  stage(nowMs, seed, mirrored);
  const { kind, definition } = load(source);
  const descriptor = {
    kind,
    description: definition.description,
    connections: Object.fromEntries(rolesOf(definition)),
    annotations: definition.annotations,
    schedule: definition.schedule,
    hasHandler: typeof (definition.handler ?? definition.run) === "function",
    inputJsonSchema: toJsonSchema(definition.input, "input"),
    outputJsonSchema: toJsonSchema(definition.output, "output"),
  };
  if (needsSchema && (definition.input ?? definition.inputSchema) && !descriptor.inputJsonSchema)
    throw new Failure(
      "bundle",
      "agents could not learn the tool's arguments: `input` must be a JSON Schema, or a z.object({...}) of zod 4.2 or later",
    );
  return { artifacts: { default: { kind, descriptor } } };
}

/** @param {string} root */
function handle(root) {
  return lazyProxy(
    root,
    (path, args) => call("__handle__", { root, path, args }),
    "Call its tools by name.",
  );
}

/**
 * @param {any} definition
 * @param {Record<string, Root>} roots
 */
function handlesFor(definition, roots) {
  /** @type {Record<string, unknown>} */
  const handles = {};
  for (const [name, { kind, count = 0 }] of Object.entries(roots))
    handles[name] =
      kind === "array"
        ? Array.from({ length: count }, (_, i) => handle(`${name}#${i}`))
        : handle(name);

  const noCatalog = async () => {
    throw new Error("catalog() is not supported: declare each connection with connection()");
  };
  for (const [role, { decl }] of rolesOf(definition)) {
    if (decl === "catalog")
      handles[role] = lazyProxy(role, noCatalog, "catalog() is not supported.");
    else if (!Object.hasOwn(roots, role)) throw new Error(`the connection "${role}" is not bound`);
    else if (roots[role].kind !== decl)
      throw new Error(
        `the connection "${role}" must be bound to ${decl === "array" ? "a list" : "just one"}`,
      );
  }
  return handles;
}

/**
 * The bundle's own validator also fills in defaults, and knows what JSON Schema cannot say.
 * @param {any} validator
 * @param {unknown} input
 */
async function refine(validator, input) {
  const { value, issues } = (await validator?.["~standard"]?.validate(input)) ?? { value: input };
  if (!issues) return value;
  const path = (issues[0].path ?? []).map((/** @type {any} */ step) => step.key ?? step);
  throw new Failure("input", `${["input", ...path].join(".")}: ${issues[0].message}`);
}

/**
 * Only a published app has a schema, and its input is checked before any of its code has run.
 * @param {{source: string, input: unknown, roots: Record<string, Root>, schema?: unknown}} request
 */
export async function invoke({ source, input, roots, schema }) {
  const fault = schema && findFault(schema, input, "input");
  if (fault) throw new Failure("input", fault);

  const { kind, definition } = load(source);
  if (kind === "workflow")
    throw new Error("a workflow can be collected, but running one is not supported");
  if (typeof definition.handler !== "function") throw new Error("the tool has no handler");
  const handles = handlesFor(definition, roots);
  return definition.handler(schema ? await refine(definition.input, input) : input, handles);
}
