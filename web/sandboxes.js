// The list of sandboxes.
import { here, link, remember } from "./address.js";
import { createButton } from "./create.js";
import { h, patch } from "./dom.js";
import { bytes, MIB, percent } from "./format.js";
import { live } from "./live.js";
import { actionButtons, endOf, labelsOf } from "./sandbox-parts.js";
import { Table } from "./table.js";
import { tenantPicker } from "./tenant-picker.js";
import { badge, empty, heading, matches, muted, searchBox, when } from "./widgets.js";

const REFRESH_MS = 2000;

/** @type {Record<string, { title: string, states: string[] }>} */
const SCOPES = {
  "": { title: "All", states: ["running", "paused", "stopped"] },
  running: { title: "Running", states: ["running"] },
  paused: { title: "Paused", states: ["paused", "stopped"] },
  ended: { title: "Ended", states: ["ended"] },
};

/**
 * @param {string} title
 * @param {(usage: NonNullable<Sandbox["usage"]>) => number} used
 * @param {(box: Sandbox) => number} limit
 * @param {(value: number) => string} format
 * @returns {import("./table.js").Column<Sandbox>}
 */
function usageColumn(title, used, limit, format) {
  return {
    title,
    kind: `usage minor ${title.toLowerCase()}`,
    order: (box) => (box.usage ? used(box.usage) : -1),
    cell(box) {
      if (!box.usage) return muted("–");
      const value = used(box.usage);
      return [format(value), h("progress", { value, max: limit(box), "aria-hidden": "true" })];
    },
  };
}

/**
 * @param {View} view
 * @param {{ ofAll: boolean, ended: boolean }} shown
 * @param {() => void} refresh
 * @returns {Table<Sandbox>}
 */
function makeTable({ api }, { ofAll, ended }, refresh) {
  const tenant = here().params.get("tenant") ?? undefined;
  return new Table("Sandboxes", (/** @type {Sandbox} */ box) => box.id, [
    {
      title: "Sandbox",
      kind: "main",
      order: (box) => box.id,
      cell: (box) => [
        h("a", { class: "mono", href: link(`sandboxes/${box.id}`, { tenant }) }, box.id),
        h("small", {}, labelsOf(box).join("  ·  ")),
      ],
    },
    { title: "State", order: (box) => box.state, cell: (box) => badge(box.state) },
    ended && { title: "Why", order: (box) => box.reason ?? "", cell: (box) => box.reason },
    ofAll && {
      title: "Tenant",
      kind: "minor",
      order: (box) => box.tenant,
      cell: (box) => box.tenant,
    },
    { title: "Template", kind: "minor", order: (box) => box.template, cell: (box) => box.template },
    !ended &&
      usageColumn(
        "CPU",
        (usage) => usage.cpu_percent,
        () => 100,
        percent,
      ),
    !ended &&
      usageColumn(
        "Memory",
        (usage) => usage.memory_bytes,
        (box) => box.memory_mb * MIB,
        bytes,
      ),
    {
      title: "Started",
      kind: "minor",
      order: (box) => Date.parse(box.started_at),
      cell: (box) => when(box.started_at),
    },
    {
      title: ended ? "Ended" : "Ends",
      kind: "minor",
      order: (box) => (box.ends_at ? Date.parse(box.ends_at) : Infinity),
      cell: endOf,
    },
    !ended && {
      title: "Actions",
      kind: "buttons",
      cell: (box) => actionButtons(api.within(box.tenant), box, refresh, { inRow: true }),
    },
  ]);
}

/** @param {View} view */
export function sandboxesPage(view) {
  const { params } = here();
  const ofAll = view.me.operator && !params.has("tenant");
  let search = params.get("q") ?? "";
  let scope = Object.keys(SCOPES).find((each) => each === params.get("state")) ?? "";
  /** @type {{ live?: Sandbox[], ended?: Sandbox[] }} */
  const known = {};

  const { notice, refresh } = live(view.signal, REFRESH_MS, async () => {
    const query = { all_tenants: String(ofAll) };
    if (scope === "ended")
      known.ended = await view.api.get("v1/sandboxes", { ...query, ended: "true" });
    known.live = await view.api.get("v1/sandboxes", query);
    draw();
  });
  const tables = {
    live: makeTable(view, { ofAll, ended: false }, refresh),
    ended: makeTable(view, { ofAll, ended: true }, refresh),
  };
  const holder = h("section", { class: "card" });
  const choices = Object.entries(SCOPES).map(([name, { title, states }]) => {
    const count = h("span", { class: "count" });
    const onclick = () => choose(search, name).then(refresh);
    return { name, states, count, element: h("button", { type: "button", onclick }, title, count) };
  });

  /** @param {Sandbox} box */
  const isFound = (box) =>
    matches(
      search,
      box.id,
      box.tenant,
      box.template,
      box.profile,
      box.state,
      box.reason,
      ...labelsOf(box),
    );

  function draw() {
    const kind = scope === "ended" ? "ended" : "live";
    const found = { live: known.live?.filter(isFound), ended: known.ended?.filter(isFound) };
    for (const { name, states, count, element } of choices) {
      element.ariaPressed = String(name === scope);
      const among = name === "ended" ? undefined : found.live;
      patch(count, among?.filter((box) => states.includes(box.state)).length.toLocaleString());
    }
    if (holder.firstChild !== tables[kind].element) holder.replaceChildren(tables[kind].element);
    const boxes = found[kind]?.filter((box) => SCOPES[scope].states.includes(box.state));
    const ifNone =
      search || scope
        ? empty("No sandbox matches", "Try other words, or another state.")
        : empty(
            "No sandboxes yet",
            "Those made by an SDK, an agent or ",
            h("code", {}, "hutch create"),
            " appear here.",
          );
    if (boxes) tables[kind].show(boxes, ifNone);
  }

  /**
   * @param {string} q
   * @param {string} state
   */
  async function choose(q, state) {
    [search, scope] = [q, state];
    remember({ q, state });
    for (const table of Object.values(tables)) table.rewind();
    draw();
  }

  view.root.append(
    heading(
      "Sandboxes",
      "Isolated Linux machines, as they are now.",
      tenantPicker(view, { offersAll: true }),
      createButton(view),
    ),
    h(
      "div",
      { class: "toolbar" },
      searchBox("Filter by id, template or metadata", (text) => choose(text, scope), search),
      h(
        "div",
        { class: "segments", role: "group", "aria-label": "State" },
        ...choices.map((each) => each.element),
      ),
    ),
    notice,
    holder,
  );
  draw();
}
