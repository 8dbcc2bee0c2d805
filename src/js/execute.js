// Running what a model wrote: the body of an async function, or something near enough.
import { evaluate } from "host";
import { Message, NO_FETCH, say, show, spoke, warn } from "./bridge.js";

const COMMENTS = /^(?:\s+|\/\/.*|\/\*[^]*?\*\/)*/;
const FENCES = /```([^\n`]*)\n([^]*?)```/g;
const LATE_DEFAULT_EXPORT = /^export\s+default\b/m;
const DEFAULT_EXPORT = /^export\s+default\b/;
const DECLARATION = /^(async\s+)?function\b\s*([\p{ID_Continue}$]*)/u;
const EXPRESSION = /^(?:async\b|\(|[\p{ID_Continue}$]+\s*=>)/u;
const TYPE_AS_VALUE = /^'?(?:string|number|boolean|any|unknown)'? is not defined/;

/** @type {[RegExp, string][]} What the message of an error suggests. */
const ADVICE = [
  [
    /^'?set(?:Timeout|Interval)'? is not/,
    'There are no timers. To wait, run "sleep 1" with tools.sandbox_run.',
  ],
  [/^'?(?:require|process)'? is not/, "This is not Node. To run a program, use tools.sandbox_run."],
  [RegExp(`^${NO_FETCH}`), "To fetch a page, use tools.sandbox_fetch_url({ url })."],
];

const NOT_TYPESCRIPT = "If the code is TypeScript, send JavaScript instead, with no types.";
const NOT_A_MODULE = "A script has no import, and no export but a default one.";

/**
 * The body starts on the second line, which main.js allows for in a stack trace.
 * @param {string} body
 * @returns {() => Promise<any>}
 */
function compile(body) {
  return evaluate(`"use strict"; (async () => {\n${body}\n})`, "script.js");
}

/** @param {string} body */
function tryToCompile(body) {
  try {
    return compile(body);
  } catch {
    return undefined;
  }
}

/**
 * Fences that are only in strings and comments are left alone: then anything could take their place.
 * @param {string} code
 */
function unfence(code) {
  if (!code.includes("```") || tryToCompile(code.replaceAll("```", "@@@"))) return code;
  const fences = [...code.matchAll(FENCES)];
  if (fences.length > 1) warn("There are several fences of code, and only one was run.");
  const chosen = fences.find(([, language]) => /^(?:js|javascript)\b/i.test(language)) ?? fences[0];
  return chosen ? chosen[2].trim() : code;
}

/**
 * Whether the text is this function and nothing more, but for parentheses and comments.
 * @param {Function} value
 * @param {string} text
 */
function isSpelt(value, text) {
  const rest = text.replace(value.toString(), "");
  return /^[\s(]*(?:[\s)]|\/\/.*|\/\*[^]*?\*\/)*$/.test(rest);
}

/**
 * QuickJS lends out no syntax tree, so each form is known by what will compile.
 * @param {string} source
 * @returns {() => Promise<unknown>}
 */
function recognise(source) {
  const lead = COMMENTS.exec(source)?.[0] ?? "";
  const isExported = DEFAULT_EXPORT.test(source.slice(lead.length));
  const text = source.slice(lead.length).replace(DEFAULT_EXPORT, "").replace(/;\s*$/, "").trim();

  // Only a function with nothing after it can be respelt as a method.
  const [head, async = "", name] = DECLARATION.exec(text) ?? [];
  if (head && tryToCompile(`({ ${async} method ${text.slice(head.length)}\n})`))
    return compile(name ? `${lead}${text}\nreturn ${name}()` : `return (${lead}${text}\n)()`);

  const valueOf =
    (isExported || EXPRESSION.test(text)) && tryToCompile(`return [(${lead}${text}\n)]`);
  if (!valueOf && LATE_DEFAULT_EXPORT.test(source) && !tryToCompile(source)) {
    const named = source.replace(LATE_DEFAULT_EXPORT, "const $default =");
    return compile(`${named}\n;return typeof $default === "function" ? $default() : $default`);
  }
  if (!valueOf) return compile(source);
  return async () => {
    const [value] = await valueOf();
    if (typeof value === "function" && (isExported || isSpelt(value, text))) return value();
    return isExported ? value : undefined;
  };
}

/** @param {unknown} result */
function checkResult(result) {
  if (result === undefined && !spoke())
    warn(
      "The script returned nothing. Its result is what it returns, as in `return await main()`.",
    );
  const parts = typeof result === "object" && result ? [result, ...Object.values(result)] : [];
  if (parts.some((part) => part instanceof Promise))
    warn("The result holds a promise, which becomes {}. Await it, or use Promise.all.");
  if (parts.some((part) => part instanceof Map || part instanceof Set || part instanceof Error))
    warn("The result holds a Map, a Set or an Error, which becomes {}. Return plain data.");
}

/** @param {string} source */
function prepare(source) {
  try {
    return recognise(unfence(source.trimEnd().replace(/^#!/, "//")));
  } catch (error) {
    if (error instanceof SyntaxError)
      error.message += `. ${/^\s*(?:import\s|export\s(?!default))/m.test(source) ? `${NOT_A_MODULE} ` : ""}${NOT_TYPESCRIPT}`;
    throw error;
  }
}

/** @param {{source: string}} request */
export async function execute({ source }) {
  const script = prepare(source);
  try {
    const result = await script();
    checkResult(result);
    return result;
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    if (TYPE_AS_VALUE.test(error.message)) error.message += `. ${NOT_TYPESCRIPT}`;
    for (const [pattern, advice] of ADVICE) if (pattern.test(error.message)) warn(advice);
    throw error;
  }
}

/**
 * @param {any} value
 * @param {string[]} names
 */
function hasStrings(value, ...names) {
  return names.every((name) => typeof value?.[name] === "string");
}

/** @param {any} value */
function isContentBlock(value) {
  switch (value?.type) {
    case "text":
      return hasStrings(value, "text");
    case "image":
    case "audio":
      return hasStrings(value, "data", "mimeType");
    case "resource":
      return hasStrings(value.resource, "uri", "text") || hasStrings(value.resource, "uri", "blob");
    case "resource_link":
      return hasStrings(value, "uri", "name");
    default:
      return false;
  }
}

/** @param {any} value */
function isFile(value) {
  return (
    value?._tag === "ToolFile" &&
    value.encoding === "base64" &&
    typeof value.byteLength === "number" &&
    hasStrings(value, "data", "mimeType")
  );
}

/** @param {unknown} value */
function toOutput(value) {
  if (isFile(value)) return { type: "file", file: value };
  const content = isContentBlock(value)
    ? value
    : { type: "text", text: show(value) ?? "undefined" };
  return { type: "content", content };
}

Object.assign(globalThis, {
  emit: (/** @type {unknown} */ value) => say(Message.OUTPUT, toOutput(value)),
});
