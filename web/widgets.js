// Small parts that many pages have.
import { explain } from "./api.js";
import { h } from "./dom.js";
import { date, relative } from "./format.js";
import { icon } from "./icons.js";

const TOAST_MS = 6000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} text */
export function toast(text, tone = "good") {
  const element = h("p", { class: `toast ${tone}` }, text);
  toasts.append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/**
 * It ignores clicks while its action is under way, and reports a failure. It is not disabled
 * meanwhile, since it would lose the focus.
 * @param {string} label
 * @param {() => unknown} action
 * @param {{ icon?: import("./icons.js").IconName, kind?: string, of?: string }} [options]
 *   With `of`, it is one of a row's: it shows only its icon, and is named after what it acts on.
 */
export function button(label, action, { icon: iconName, kind = "", of } = {}) {
  const isBare = Boolean(of && iconName);
  const element = h(
    "button",
    {
      type: "button",
      class: `button ${kind} ${isBare ? "bare" : ""}`,
      "aria-label": of && `${label} ${of}`,
      title: isBare && label,
      async onclick() {
        if (element.ariaBusy) return;
        element.ariaBusy = "true";
        try {
          await action();
        } catch (error) {
          toast(explain(error), "bad");
        }
        element.ariaBusy = null;
      },
    },
    iconName && icon(iconName),
    !isBare && label,
  );
  return element;
}

/** @type {Record<string, string>} */
const TONES = {
  running: "good",
  ready: "good",
  ok: "good",
  active: "good",
  paused: "warn",
  building: "warn",
  waiting: "warn",
  stopped: "cool",
  failed: "bad",
  error: "bad",
  blocked: "bad",
};

/** @param {string} state */
export const badge = (state, tone = TONES[state] ?? "") =>
  h("span", { class: `badge ${tone}` }, state);

/** @param {Child[]} children */
export const muted = (...children) => h("span", { class: "muted" }, ...children);

/** @param {string} text */
export const mono = (text) => h("span", { class: "mono" }, text);

/** @param {string | null | undefined} time */
export const when = (time, otherwise = "never") =>
  time ? h("time", { datetime: time, title: date(time) }, relative(time)) : muted(otherwise);

/**
 * @param {string} title
 * @param {Child[]} hint
 */
export const empty = (title, ...hint) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...hint));

/**
 * @param {string} title
 * @param {string} about
 * @param {Child[]} tools
 */
export function heading(title, about, ...tools) {
  document.title = `${title} · hutch`;
  const words = h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, about));
  return h("header", { class: "heading" }, words, h("div", { class: "tools" }, ...tools));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) =>
  h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);

/** @param {[string, Child][]} pairs Those with no value are left out. */
export const terms = (pairs) =>
  pairs.flatMap(([term, value]) => (value ? [h("dt", {}, term), h("dd", {}, value)] : []));

/**
 * A box that the key "/" leads to.
 * @param {string} label
 * @param {(text: string) => void} onChange
 */
export function searchBox(label, onChange, value = "") {
  /** @type {HTMLInputElement} */
  const input = h("input", {
    type: "search",
    "aria-label": label,
    "aria-keyshortcuts": "/",
    placeholder: label,
    spellcheck: "false",
    value,
    oninput: () => onChange(input.value),
  });
  return input;
}

/**
 * Whether each word of the search is somewhere in the texts, in either case.
 * @param {string} search
 * @param {(string | null | undefined)[]} texts
 */
export function matches(search, ...texts) {
  if (!search) return true;
  const all = texts.join("\n").toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => all.includes(word));
}

/**
 * @param {import("./dom.js").Attributes} attributes
 * @param {(string | [value: string, label: string])[]} choices
 * @param {string} [chosen]
 */
export function select(attributes, choices, chosen) {
  const pairs = choices.map((each) => (Array.isArray(each) ? each : [each, each]));
  const options = pairs.map(([value, label]) =>
    h("option", { value, selected: value === chosen }, label),
  );
  return h("select", attributes, ...options);
}
