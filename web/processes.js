// Every process in a sandbox, whoever started it.
import { route } from "./api.js";
import { h } from "./dom.js";
import { bytes, duration, percent } from "./format.js";
import { live } from "./live.js";
import { Table } from "./table.js";
import { empty, matches, muted, searchBox } from "./widgets.js";

const REFRESH_MS = 2000;

/**
 * @typedef {object} Process
 * @property {number} pid
 * @property {number} parent
 * @property {string} user
 * @property {string} command
 * @property {number} cpu_ms
 * @property {number} memory_bytes
 * @property {number} [load] Per cent of one CPU, since the listing before.
 */

/**
 * @param {View} view
 * @param {() => Sandbox} current
 */
export function processesTab({ root, signal, api }, current) {
  /** @type {Process[]} */
  let processes = [];
  let readAt = 0;
  const search = searchBox("Filter processes", draw);
  const table = new Table("Processes", (/** @type {Process} */ each) => String(each.pid), [
    { title: "PID", kind: "number", order: (each) => each.pid, cell: (each) => each.pid },
    { title: "Parent", kind: "number minor", cell: (each) => muted(each.parent) },
    { title: "User", kind: "minor", order: (each) => each.user, cell: (each) => each.user },
    {
      title: "Command",
      kind: "main",
      order: (each) => each.command,
      cell: ({ command }) => h("span", { class: "mono", title: command }, command),
    },
    {
      title: "CPU",
      kind: "number",
      order: ({ load }) => load ?? 0,
      cell: ({ load }) => (load === undefined ? muted("–") : percent(load)),
    },
    {
      title: "CPU time",
      kind: "number minor",
      order: (each) => each.cpu_ms,
      cell: (each) => duration(each.cpu_ms),
    },
    {
      title: "Memory",
      kind: "number",
      order: (each) => each.memory_bytes,
      cell: (each) => bytes(each.memory_bytes),
    },
  ]);

  function draw() {
    const found = processes.filter((each) =>
      matches(search.value, each.command, each.user, String(each.pid)),
    );
    table.show(found, empty(search.value ? "No process matches" : "Nothing is running"));
  }

  const { notice } = live(signal, REFRESH_MS, async () => {
    const before = new Map(processes.map((each) => [each.pid, each.cpu_ms]));
    processes = await api.get(route`v1/sandboxes/${current().id}/processes`);
    const elapsed = performance.now() - readAt;
    readAt += elapsed;
    for (const each of processes) {
      const earlier = before.get(each.pid);
      if (earlier !== undefined) each.load = (100 * Math.max(each.cpu_ms - earlier, 0)) / elapsed;
    }
    processes.sort((a, b) => a.pid - b.pid);
    draw();
  });
  root.append(
    h("div", { class: "toolbar" }, search),
    notice,
    h("div", { class: "card" }, table.element),
  );
}
