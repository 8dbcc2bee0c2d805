// A sandbox's log: its commands, the connections that it was refused, and why it ended.
import { route } from "./api.js";
import { h, patch } from "./dom.js";
import { clock, date } from "./format.js";
import { live } from "./live.js";
import { empty, matches, searchBox, select } from "./widgets.js";

const REFRESH_MS = 2000;

/** @typedef {{ timestamp: string, level: string, message: string }} LogEntry */

/**
 * @param {import("./api.js").Api} api
 * @param {string} id
 * @returns {Promise<LogEntry[]>}
 */
export const readLog = async (api, id) => (await api.get(route`sandboxes/${id}/logs`)).logEntries;

/** @param {LogEntry} entry */
export const logLine = ({ timestamp, level, message }) =>
  h(
    "li",
    { class: level === "warn" && "warning" },
    h("time", { datetime: timestamp, title: date(timestamp) }, clock(timestamp)),
    h("span", { title: message }, message),
  );

/** @type {Record<string, (entry: LogEntry) => boolean>} */
const KINDS = {
  Everything: () => true,
  Warnings: (entry) => entry.level === "warn",
  "Refused connections": (entry) => entry.message.startsWith("refused "),
};

/**
 * @param {View} view
 * @param {() => Sandbox} current
 */
export function logTab({ root, signal, api }, current) {
  /** @type {LogEntry[]} */
  let entries = [];
  const list = h("ol", { class: "log long", tabindex: 0, "aria-label": "Lines" });
  const blank = h("div");
  const search = searchBox("Filter the log", draw);
  const kind = select({ "aria-label": "Show", onchange: draw }, Object.keys(KINDS));

  function draw() {
    const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 8;
    const shown = entries.filter(
      (each) => KINDS[kind.value](each) && matches(search.value, each.message),
    );
    patch(list, ...shown.map(logLine));
    patch(blank, shown.length === 0 && empty("No line matches"));
    if (isAtEnd) list.scrollTop = list.scrollHeight;
  }

  const { id, state } = current();
  const { notice } = live(signal, state === "ended" ? Infinity : REFRESH_MS, async () => {
    entries = await readLog(api, id);
    draw();
  });
  root.append(
    h("div", { class: "toolbar" }, search, kind),
    notice,
    h("div", { class: "card" }, list, blank),
  );
}
