// Running what a model wrote: the body of an async function, or something near enough.
import { evaluate } from "host";
import { Message, sendAs, show } from "./bridge.js";

const COMMENTS = /^(?:\s+|\/\/.*|\/\*[^]*?\*\/)*/;
const FENCE_AT_MARGIN = /^[ \t]*```[^\n`]*\n([^]*?)```/m;
const FENCE = /```[^\n`]*\n([^]*?)```/;
const DEFAULT_EXPORT = /^export\s+default\b/;
const DECLARATION = /^(async\s+)?function\b\s*([\p{ID_Continue}$]*)/u;
const EXPRESSION = /^(?:async\b|\(|[\p{ID_Continue}$]+\s*=>)/u;
const TYPE_AS_VALUE = /^'?(?:string|number|boolean|any|unknown)'? is not defined/;

const NOT_TYPESCRIPT =
  "This runs JavaScript. If the code is TypeScript, send JavaScript instead, with no types.";

/**
 * The body starts on the first line, so that a stack trace counts lines as its author does.
 * @param {string} body
 * @returns {() => Promise<any>}
 */
function compile(body) {
  return evaluate(`"use strict"; (async () => { ${body}\n})`, "script.js");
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
 * A fence inside a string, as when a script writes Markdown, is left alone.
 * @param {string} code
 */
function unfence(code) {
  if (!code.includes("```")) return code;
  const fenced = FENCE_AT_MARGIN.exec(code) ?? (tryToCompile(code) ? null : FENCE.exec(code));
  return fenced ? fenced[1].trim() : code;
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
  if (!valueOf) return compile(source);
  return async () => {
    const [value] = await valueOf();
    if (typeof value === "function" && (isExported || isSpelt(value, text))) return value();
    return isExported ? value : undefined;
  };
}

/** @param {{source: string}} request */
export async function execute({ source }) {
  let script;
  try {
    script = recognise(unfence(source.trimEnd()));
    return await script();
  } catch (error) {
    const isSuspect = script
      ? error instanceof ReferenceError && TYPE_AS_VALUE.test(error.message)
      : error instanceof SyntaxError;
    if (isSuspect) /** @type {Error} */ (error).message += `. ${NOT_TYPESCRIPT}`;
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
  emit: (/** @type {unknown} */ value) =>
    sendAs("what was emitted", Message.OUTPUT, 0, toOutput(value)),
});
