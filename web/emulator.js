// xterm.js, loaded when first needed, and made to live within the content security policy. It adds
// <style> elements and sets style attributes, which the policy forbids. The same rules are allowed
// through the CSS object model, which only a script can reach, so they are led there.
/* global Terminal, FitAddon */

const OPTIONS = {
  cursorBlink: true,
  fontSize: 13,
  lineHeight: 1.2,
  scrollback: 5000,
  linkHandler: { activate() {} }, // a link that a program prints leads nowhere
  theme: {
    background: "#151413",
    foreground: "#e7e4df",
    cursor: "#f58a50",
    selectionBackground: "#f58a5055",
    black: "#2b2927",
    red: "#f47067",
    green: "#6bc77f",
    yellow: "#e5b454",
    blue: "#6cb0f5",
    magenta: "#c79bf2",
    cyan: "#56c9c0",
    white: "#d6d2cb",
    brightBlack: "#857f77",
    brightRed: "#ff938a",
    brightGreen: "#8ddb9c",
    brightYellow: "#f2cc7c",
    brightBlue: "#96c8ff",
    brightMagenta: "#dcbdfb",
    brightCyan: "#85e0d8",
    brightWhite: "#ffffff",
  },
};

/** A cell in true colour is a span. @type {Element["setAttribute"]} */
HTMLSpanElement.prototype.setAttribute = function (
  /** @type {string} */ name,
  /** @type {string} */ value,
) {
  const span = /** @type {HTMLSpanElement} */ (this);
  if (name === "style") span.style.cssText = value;
  else Element.prototype.setAttribute.call(span, name, value);
};

/**
 * An element that takes the place of a <style>, and puts its text in a constructed sheet.
 * @param {AbortSignal} signal Removes the sheet.
 */
function styleStandIn(signal) {
  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  signal.addEventListener("abort", () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((each) => each !== sheet);
  });
  return Object.defineProperty(document.createElement("template"), "textContent", {
    set(rules) {
      sheet.replaceSync(rules);
    },
  });
}

/**
 * Opens a terminal that fills `parent`, until the signal is aborted.
 * @param {HTMLElement} parent
 * @param {AbortSignal} signal
 */
export async function openEmulator(parent, signal) {
  await Promise.all(["xterm", "xterm-addon-fit"].map((name) => import(`./${name}.js`)));
  signal.throwIfAborted();
  const terminal = new Terminal({ ...OPTIONS, fontFamily: getComputedStyle(parent).fontFamily });
  const fitter = new FitAddon.FitAddon();
  terminal.loadAddon(fitter);

  const create = document.createElement.bind(document);
  Object.assign(document, {
    createElement: (/** @type {string} */ tag) =>
      tag === "style" ? styleStandIn(signal) : create(tag),
  });
  try {
    terminal.open(parent);
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }

  const fit = () => parent.offsetWidth > 0 && fitter.fit();
  const observer = new ResizeObserver(fit);
  observer.observe(parent);
  fit();
  signal.addEventListener("abort", () => {
    observer.disconnect();
    terminal.dispose();
  });
  return terminal;
}
