// Checking a value against a JSON Schema. It is here rather than in the gateway because a schema's
// patterns are its author's code, in JavaScript's dialect, and can run away.

/**
 * @typedef {(schema: any, value: any, at: string) => string | undefined} Check
 * @typedef {(wanted: any, value: any, at: string, check: Check, schema: any) => string | false | undefined} Rule
 */

/** @param {unknown} value */
function typeOf(value) {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/**
 * @param {any} a
 * @param {any} b
 * @returns {boolean}
 */
function isEqual(a, b) {
  if (typeOf(a) !== typeOf(b) || typeof a !== "object" || !a) return a === b;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => isEqual(a[key], b[key]));
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T, index: number) => string | false | undefined} faultOf
 */
function firstFault(items, faultOf) {
  for (const [index, item] of items.entries()) {
    const fault = faultOf(item, index);
    if (fault) return fault;
  }
  return undefined;
}

/**
 * @param {any[]} schemas
 * @param {unknown} value
 * @param {Check} check
 */
function countMatches(schemas, value, check) {
  return schemas.filter((schema) => !check(schema, value, "")).length;
}

/**
 * @param {string} pattern
 * @param {string} text
 */
function matches(pattern, text) {
  try {
    return new RegExp(pattern, "u").test(text);
  } catch {
    return new RegExp(pattern).test(text); // many a pattern has an escape that "u" forbids
  }
}

/** @type {Rule} */
const tuple = (schemas, list, at, check) =>
  firstFault(list.slice(0, schemas.length), (item, i) => check(schemas[i], item, `${at}[${i}]`));

/**
 * By the type that they apply to, and then by keyword. Other keywords, `format` among them, only describe.
 * @type {Record<string, Record<string, Rule>>}
 */
const rules = {
  any: {
    type: (types, value, at) =>
      ![types]
        .flat()
        .some((type) => (type === "integer" ? Number.isInteger(value) : type === typeOf(value))) &&
      `${at} must be of type ${[types].flat().join(" or ")}`,
    const: (wanted, value, at) =>
      !isEqual(wanted, value) && `${at} must be ${JSON.stringify(wanted)}`,
    enum: (choices, value, at) =>
      !choices.some((/** @type {unknown} */ choice) => isEqual(choice, value)) &&
      `${at} must be one of ${JSON.stringify(choices)}`,
    allOf: (schemas, value, at, check) => firstFault(schemas, (schema) => check(schema, value, at)),
    anyOf: (schemas, value, at, check) =>
      !countMatches(schemas, value, check) && `${at} has none of the allowed forms`,
    oneOf: (schemas, value, at, check) =>
      countMatches(schemas, value, check) !== 1 &&
      `${at} must have exactly one of the allowed forms`,
    not: (schema, value, at, check) =>
      !check(schema, value, at) && `${at} has a form that is not allowed`,
    if: (condition, value, at, check, schema) =>
      check((check(condition, value, at) ? schema.else : schema.then) ?? true, value, at),
  },
  number: {
    minimum: (least, number, at) => number < least && `${at} must be at least ${least}`,
    maximum: (most, number, at) => number > most && `${at} must be at most ${most}`,
    exclusiveMinimum: (floor, number, at) => number <= floor && `${at} must be more than ${floor}`,
    exclusiveMaximum: (ceiling, number, at) =>
      number >= ceiling && `${at} must be less than ${ceiling}`,
    multipleOf: (step, number, at) =>
      Math.abs(number / step - Math.round(number / step)) > 1e-9 &&
      `${at} must be a multiple of ${step}`,
  },
  string: {
    minLength: (least, text, at) =>
      [...text].length < least && `${at} must have at least ${least} characters`,
    maxLength: (most, text, at) =>
      [...text].length > most && `${at} must have at most ${most} characters`,
    pattern: (pattern, text, at) => !matches(pattern, text) && `${at} must match /${pattern}/`,
  },
  array: {
    minItems: (least, list, at) => list.length < least && `${at} must have at least ${least} items`,
    maxItems: (most, list, at) => list.length > most && `${at} must have at most ${most} items`,
    uniqueItems: (isWanted, /** @type {unknown[]} */ list, at) =>
      isWanted &&
      list.some((item, i) => list.slice(0, i).some((earlier) => isEqual(item, earlier))) &&
      `${at} must have no item twice`,
    prefixItems: tuple,
    items: (each, list, at, check, schema) =>
      Array.isArray(each)
        ? tuple(each, list, at, check, schema)
        : firstFault(
            list,
            (item, i) => i >= (schema.prefixItems?.length ?? 0) && check(each, item, `${at}[${i}]`),
          ),
    contains: (wanted, /** @type {unknown[]} */ list, at, check) =>
      list.every((item) => check(wanted, item, at)) && `${at} lacks an item that it must contain`,
  },
  object: {
    required: (names, object, at) =>
      firstFault(names, (name) => !Object.hasOwn(object, name) && `${at}.${name} is required`),
    minProperties: (least, object, at) =>
      Object.keys(object).length < least && `${at} must have at least ${least} members`,
    maxProperties: (most, object, at) =>
      Object.keys(object).length > most && `${at} must have at most ${most} members`,
    propertyNames: (schema, object, at, check) =>
      firstFault(Object.keys(object), (name) => check(schema, name, `the name of ${at}.${name}`)),
    properties: (schemas, object, at, check) =>
      firstFault(
        Object.keys(schemas),
        (name) =>
          Object.hasOwn(object, name) && check(schemas[name], object[name], `${at}.${name}`),
      ),
    patternProperties: (schemas, object, at, check) =>
      firstFault(Object.keys(schemas), (pattern) =>
        firstFault(
          Object.keys(object),
          (name) =>
            matches(pattern, name) && check(schemas[pattern], object[name], `${at}.${name}`),
        ),
      ),
    additionalProperties: (
      others,
      object,
      at,
      check,
      { properties = {}, patternProperties = {} },
    ) =>
      firstFault(
        Object.keys(object),
        (name) =>
          !Object.hasOwn(properties, name) &&
          !Object.keys(patternProperties).some((pattern) => matches(pattern, name)) &&
          check(others, object[name], `${at}.${name}`),
      ),
  },
};

/**
 * @param {any} root
 * @param {string} reference
 */
function resolve(root, reference) {
  const [document, ...steps] = decodeURIComponent(reference).split("/");
  const found = steps.reduce(
    (node, step) => node?.[step.replaceAll("~1", "/").replaceAll("~0", "~")],
    root,
  );
  if (document !== "#" || found === undefined)
    throw new Error(`the schema's $ref ${reference} leads nowhere`);
  return found;
}

/**
 * @param {any} root a schema
 * @param {unknown} whole
 * @param {string} name of the value, for the sentence
 * @returns {string | undefined} what is first wrong with it
 */
export function findFault(root, whole, name) {
  /** @type {Check} */
  const check = (schema, value, at) => {
    if (typeof schema === "boolean") return schema ? undefined : `${at} is not allowed`;
    const applicable = Object.entries({ ...rules.any, ...rules[typeOf(value)] });
    return (
      (schema.$ref && check(resolve(root, schema.$ref), value, at)) ||
      firstFault(
        applicable,
        ([keyword, rule]) => keyword in schema && rule(schema[keyword], value, at, check, schema),
      )
    );
  };
  return check(root, whole, name);
}
