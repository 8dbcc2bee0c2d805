// What sandboxes start from: the built-in templates, a tenant's own, and its snapshots.
import { route } from "./api.js";
import { askToCreate, BUILT_IN_TEMPLATES, mayUse } from "./create.js";
import { confirm, show } from "./dialogs.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { Table } from "./table.js";
import { tenantPicker } from "./tenant-picker.js";
import { badge, button, card, empty, heading, mono, muted, when } from "./widgets.js";

const REFRESH_MS = 3000;
const SNAPSHOTS_SHOWN = 1000;

/** @typedef {{ name: string, status: string, log: string[], error?: string }} BuiltIn */
/** @typedef {{ snapshotID: string }} Snapshot */

/**
 * @param {string} name
 * @param {(string | undefined)[]} lines
 */
function showLog(name, lines) {
  const text = lines.filter(Boolean).join("\n");
  show(
    `The last build of ${name}`,
    text ? h("pre", { tabindex: 0 }, text) : empty("Nothing was logged"),
  );
}

/**
 * @param {import("./api.js").Api} api
 * @param {Template} template
 */
async function showBuild(api, { templateID, buildID, names }) {
  const path = route`templates/${templateID}/builds/${buildID}/status`;
  /** @type {string[]} */
  const lines = [];
  for (;;) {
    /** @type {{ logEntries: { message: string }[], reason?: { message: string } }} */
    const { logEntries, reason } = await api.get(path, { logsOffset: String(lines.length) });
    if (logEntries.length === 0) return showLog(names[0], [...lines, reason?.message]);
    lines.push(...logEntries.map((each) => each.message));
  }
}

/** @param {View} view */
export function templatesPage(view) {
  const { api, me } = view;

  /** @param {string} name */
  const startButton = (name) =>
    me.holds.includes("spawn") &&
    button("New sandbox", () => askToCreate(view, name), { icon: "plus", of: `from ${name}` });

  /** @param {string} name */
  const deleteButton = (name) =>
    me.holds.includes("manage") &&
    button(
      "Delete",
      () =>
        confirm("Delete", name, "Its files are lost, and no sandbox can start from it again.", () =>
          api.delete(route`templates/${name}`).then(refresh),
        ),
      { icon: "remove", kind: "risky", of: name },
    );

  /**
   * @param {string} name
   * @param {() => unknown} action
   */
  const logButton = (name, action) =>
    button("Build log", action, { icon: "log", of: `of ${name}` });

  /** @param {string} name */
  async function showBuiltInLog(name) {
    const { log, error } = await api.get(route`v1/templates/${name}`);
    showLog(name, [...log, error]);
  }

  const builtIn = new Table("Built-in templates", (/** @type {BuiltIn} */ each) => each.name, [
    { title: "Name", kind: "main", cell: (each) => h("strong", {}, each.name) },
    { title: "Status", cell: ({ status }) => badge(status === "absent" ? "not built" : status) },
    {
      title: "Actions",
      kind: "buttons",
      cell: ({ name, status, log }) => [
        (log.length > 0 || status === "failed") && logButton(name, () => showBuiltInLog(name)),
        mayUse(me, name) && status === "ready" && startButton(name),
        mayUse(me, name) &&
          me.holds.length > 0 &&
          ["absent", "failed"].includes(status) &&
          button("Build", () => api.post(route`v1/templates/${name}/build`).then(refresh), {
            of: name,
          }),
      ],
    },
  ]);

  const own = new Table("Templates", (/** @type {Template} */ each) => each.templateID, [
    {
      title: "Name",
      kind: "main",
      order: (each) => each.names[0],
      cell: (each) => [
        h("strong", {}, each.names[0]),
        h("small", { class: "mono" }, each.templateID),
      ],
    },
    { title: "Status", cell: (each) => badge(each.buildStatus) },
    { title: "Tags", kind: "minor", cell: (each) => each.tags.join(", ") || muted("none") },
    {
      title: "Sandboxes made",
      kind: "number minor",
      order: (each) => each.spawnCount,
      cell: (each) => each.spawnCount,
    },
    {
      title: "Built",
      kind: "minor",
      order: (each) => Date.parse(each.updatedAt),
      cell: (each) => when(each.updatedAt),
    },
    {
      title: "Actions",
      kind: "buttons",
      cell: ({ templateID, names: [name], tags }) => [
        logButton(name, async () =>
          showBuild(api, await api.get(route`v2/templates/${templateID}`)),
        ),
        mayUse(me, name) && tags.includes("default") && startButton(name),
        mayUse(me, name) && deleteButton(name),
      ],
    },
  ]);

  const snapshots = new Table("Snapshots", (/** @type {Snapshot} */ each) => each.snapshotID, [
    {
      title: "Name",
      kind: "main",
      order: (each) => each.snapshotID,
      cell: (each) => mono(each.snapshotID),
    },
    {
      title: "Actions",
      kind: "buttons",
      cell: (each) => [startButton(each.snapshotID), deleteButton(each.snapshotID)],
    },
  ]);

  const { notice, refresh } = live(view.signal, REFRESH_MS, async () => {
    builtIn.show(
      await Promise.all(BUILT_IN_TEMPLATES.map((name) => api.get(route`v1/templates/${name}`))),
      null,
    );
    own.show(
      await api.get("templates"),
      empty(
        "None yet",
        "Build one with ",
        h("code", {}, "hutch template build"),
        ", or with an SDK.",
      ),
    );
    const { items } = await api.list("snapshots", {}, SNAPSHOTS_SHOWN);
    snapshots.show(
      items,
      empty("None yet", "A snapshot keeps a sandbox's files, for others to start from."),
    );
  });
  view.root.append(
    heading("Templates", "What sandboxes start from.", tenantPicker(view)),
    notice,
    h(
      "div",
      { class: "stack" },
      card("Built in", builtIn.element),
      card("Built here", own.element),
      card("Snapshots", snapshots.element),
    ),
  );
}
