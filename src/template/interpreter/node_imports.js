// A run is a script, where `import` cannot be used. So it is rewritten as calls to a function.
"use strict";

const Module = require("node:module");

const IMPORTER = "__import";
// Debian's Node depends on this parser.
const ACORN = "/usr/share/nodejs/acorn";

/**
 * @param {Record<string, unknown>} module
 * @param {string} name
 * @param {string} specifier
 * @returns {unknown}
 */
function pick(module, name, specifier) {
  if (name in module) return module[name];
  throw new SyntaxError(`the module '${specifier}' has no export named '${name}'`);
}

/**
 * @param {string} origin The file that specifiers are relative to.
 * @returns {(specifier: string) => Promise<object>}
 */
function importerFor(origin) {
  const holder = new Module(origin);
  // @ts-expect-error: only a module's own code can import relative to it.
  holder._compile("module.exports = (name, options) => import(name, options);", origin);
  return Object.assign(holder.exports, { pick });
}

/**
 * @typedef {{name?: string, value?: string}} Name
 * @typedef {{type: string, local: Name, imported?: Name}} Specifier
 * @typedef {{type: string, start: number, end: number}} Span
 * @typedef {Span & {source: {raw: string}, specifiers: Specifier[]}} SyntaxNode
 */

/**
 * @param {SyntaxNode} declaration
 * @returns {string}
 */
function asStatement({ source, specifiers }) {
  const loaded = `(await ${IMPORTER}(${source.raw}))`;
  const bindings = specifiers.map(({ type, local, imported }) => {
    if (type === "ImportNamespaceSpecifier") return `${local.name} = ${loaded}`;
    const name = imported ? (imported.name ?? imported.value) : "default";
    return `${local.name} = ${IMPORTER}.pick(${loaded}, ${JSON.stringify(name)}, ${source.raw})`;
  });
  return bindings.length ? `const ${bindings.join(", ")};` : `void ${loaded};`;
}

/**
 * @param {string} code
 * @returns {string} The same, with each line where it was.
 */
function rewriteImports(code) {
  if (!/\bimport\b/.test(code)) return code;
  let program;
  try {
    const anywhere = { allowAwaitOutsideFunction: true, allowImportExportEverywhere: true };
    program = require(ACORN).parse(code, { ecmaVersion: "latest", ...anywhere });
  } catch {
    return code; // V8 will say what is wrong with it.
  }

  /** @type {[start: number, end: number, put: string][]} */
  const edits = [];
  /** @param {SyntaxNode} node */
  const visit = (node) => {
    if (node.type === "ImportDeclaration") {
      const newlines = code.slice(node.start, node.end).replace(/[^\n]/g, "");
      edits.push([node.start, node.end, asStatement(node) + newlines]);
    } else if (node.type === "ImportExpression") {
      edits.push([node.start, node.start + "import".length, IMPORTER]);
    }
    for (const child of Object.values(/** @type {object} */ (node))) {
      if (child && typeof child === "object") visit(child);
    }
  };
  visit(program);
  return edits
    .sort(([a], [b]) => b - a)
    .reduce((text, [start, end, put]) => text.slice(0, start) + put + text.slice(end), code);
}

module.exports = { IMPORTER, importerFor, rewriteImports };
