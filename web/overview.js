// A sandbox at a glance: what it uses, what it is, its previews and the end of its log.
import { link } from "./address.js";
import { ApiError, route } from "./api.js";
import { h, patch } from "./dom.js";
import { bytes, counted, date, MIB, percent } from "./format.js";
import { icon } from "./icons.js";
import { live } from "./live.js";
import { logLine, readLog } from "./log.js";
import { Plot } from "./plot.js";
import { badge, card, mono, muted, terms } from "./widgets.js";

const REFRESH_MS = 2000;
const LAST_LINES = 6;
const PORTS_SHOWN = 50;

/**
 * @param {View} view
 * @param {Sandbox} box
 */
function plots({ api, signal }, box) {
  const cpu = new Plot("CPU", {
    limit: 100,
    least: 10,
    format: percent,
    of: counted(box.cpus, "CPU"),
  });
  const memory = new Plot("Memory", { limit: box.memory_mb * MIB, least: 16 * MIB, format: bytes });
  const disk = new Plot("Disk", { limit: box.disk_mb * MIB, least: MIB, format: bytes });
  const all = h("div", { class: "plots" }, cpu.element, memory.element, disk.element);

  const { notice } = live(signal, REFRESH_MS, async () => {
    /** @type {Sample[]} */
    const samples = await api.get(route`sandboxes/${box.id}/metrics`).catch((error) => {
      all.hidden = error instanceof ApiError && error.status === 501; // its profile has none
      if (!all.hidden) throw error;
      return [];
    });
    const times = samples.map((each) => Date.parse(each.timestamp));
    cpu.show(
      times,
      samples.map((each) => each.cpuUsedPct),
    );
    memory.show(
      times,
      samples.map((each) => each.memUsed),
    );
    disk.show(
      times,
      samples.map((each) => each.diskUsed),
    );
  });
  return [notice, all];
}

/** @param {{ port: number, url: string, public: boolean }} port */
function previewLine({ port, url, public: isPublic }) {
  const opens = { href: url, target: "_blank", rel: "noopener noreferrer" };
  return h(
    "li",
    {},
    h("strong", { class: "mono" }, port),
    ...(isPublic
      ? [h("a", opens, url), icon("open")]
      : [muted("Needs the sandbox's traffic token"), badge("private")]),
  );
}

/**
 * @param {View} view
 * @param {Sandbox} box
 */
function previews({ api, signal }, box) {
  const list = h("ul", { class: "previews" });
  if (box.state !== "running") {
    list.append(h("li", {}, muted(`None while it is ${box.state}.`)));
    return card("Previews", list);
  }
  const { notice } = live(signal, REFRESH_MS, async () => {
    const ports = await api.get(route`v1/sandboxes/${box.id}/ports`);
    const none = h(
      "li",
      {},
      muted("Start a web server in the sandbox, and its link appears here."),
    );
    patch(list, ...ports.slice(0, PORTS_SHOWN).map(previewLine), ports.length === 0 && none);
  });
  return card("Previews", notice, list);
}

/** @param {{ allowInternetAccess: boolean, network: { allowOut?: string[], denyOut?: string[] } }} detail */
function describeNetwork({ allowInternetAccess, network: { allowOut = [], denyOut = [] } }) {
  const allowed = allowOut.length > 0 && `allows ${allowOut.join(", ")}`;
  const denied = denyOut.length > 0 && `denies ${denyOut.join(", ")}`;
  return (
    [allowed, denied].filter(Boolean).join("; ") || (allowInternetAccess ? "the internet" : "none")
  );
}

/**
 * @param {View} view
 * @param {Sandbox} box
 */
function details({ api, signal, me }, box) {
  const list = h("dl");
  const tenant = me.operator ? box.tenant : undefined;
  const { notice } = live(signal, Infinity, async () => {
    const detail = box.state === "ended" ? null : await api.get(route`sandboxes/${box.id}`);
    const { workspace } = box;
    const limits = [
      counted(box.cpus, "CPU"),
      `${bytes(box.memory_mb * MIB)} of memory`,
      `${bytes(box.disk_mb * MIB)} of disk`,
    ];
    patch(
      list,
      ...terms([
        ["Why it ended", box.reason],
        ["Tenant", box.tenant],
        ["Template", box.template],
        ["Profile", detail?.isolated === false ? `${box.profile}, with no isolation` : box.profile],
        ["Limits", limits.join(", ")],
        ["Network", detail && describeNetwork(detail)],
        [
          "At its deadline",
          detail && (detail.lifecycle.onTimeout === "kill" ? "it is killed" : "it is paused"),
        ],
        ["Started", date(box.started_at)],
        ["Ended", box.reason && box.ends_at && date(box.ends_at)],
        [
          "Workspace",
          workspace && h("a", { href: link("artifacts", { tenant, key: workspace }) }, workspace),
        ],
      ]),
      ...Object.entries(box.metadata).flatMap(([name, value]) => [
        h("dt", {}, mono(name)),
        h("dd", {}, mono(value)),
      ]),
    );
  });
  return card("Details", notice, list);
}

/**
 * @param {View} view
 * @param {Sandbox} box
 */
function latestEvents({ api, signal }, box) {
  const list = h("ol", { class: "log" });
  const { notice } = live(signal, box.state === "ended" ? Infinity : REFRESH_MS, async () => {
    patch(list, ...(await readLog(api, box.id)).slice(-LAST_LINES).map(logLine));
  });
  return card("Latest events", notice, list);
}

/**
 * @param {View} view
 * @param {() => Sandbox} current
 */
export function overviewTab(view, current) {
  const box = current();
  const isLive = box.state !== "ended";
  const side = h("div", { class: "stack" }, isLive && previews(view, box), latestEvents(view, box));
  view.root.append(
    ...(isLive ? plots(view, box) : []),
    h("div", { class: "columns" }, details(view, box), side),
  );
}
