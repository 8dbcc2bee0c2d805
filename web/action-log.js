// The calls that agents and scripts have made to tools.
import { h } from "./dom.js";
import { duration } from "./format.js";
import { live } from "./live.js";
import { Table } from "./table.js";
import { tenantPicker } from "./tenant-picker.js";
import { badge, button, empty, heading, matches, mono, muted, searchBox, when } from "./widgets.js";

const REFRESH_MS = 3000;
const BATCH = 500;

/** @typedef {{ id: string, tool: string, at: string, outcome: string, duration_ms?: number, parent?: string }} Action */

/** @param {View} view */
export function actionLogPage(view) {
  /** @type {Action[]} */
  let actions = [];
  let wanted = BATCH;
  const table = new Table("Actions", (/** @type {Action} */ each) => `${each.id} ${each.at}`, [
    { title: "Tool", kind: "main", order: (each) => each.tool, cell: (each) => mono(each.tool) },
    { title: "Outcome", order: (each) => each.outcome, cell: (each) => badge(each.outcome) },
    {
      title: "Took",
      kind: "number",
      order: (each) => each.duration_ms ?? -1,
      cell: (each) => (each.duration_ms === undefined ? muted("–") : duration(each.duration_ms)),
    },
    { title: "When", order: (each) => Date.parse(each.at), cell: (each) => when(each.at) },
    { title: "Id", kind: "minor", cell: (each) => muted(mono(each.id)) },
    { title: "Part of", kind: "minor", cell: (each) => muted(mono(each.parent ?? "–")) },
  ]);
  const search = searchBox("Filter by tool, outcome or id", draw);
  const more = button("Load older", () => {
    wanted += BATCH;
    return refresh();
  });
  more.hidden = true;

  function draw() {
    const found = actions.filter((each) =>
      matches(search.value, each.tool, each.outcome, each.id, each.parent),
    );
    const ifNone = search.value
      ? empty("No call matches")
      : empty("No calls yet", "Each call of a tool, by MCP or from a script, is noted here.");
    table.show(found, ifNone);
  }

  const { notice, refresh } = live(view.signal, REFRESH_MS, async () => {
    const { items, hasMore } = await view.api.list("v1/actions", {}, wanted);
    actions = items;
    more.hidden = !hasMore;
    draw();
  });
  view.root.append(
    heading(
      "Action log",
      "Calls to tools, without their arguments or results.",
      tenantPicker(view),
    ),
    h("div", { class: "toolbar" }, search, more),
    notice,
    h("div", { class: "card" }, table.element),
  );
}
