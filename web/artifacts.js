// Artifacts: the workspaces that have some, and the files of one.
import { here, link, remember } from "./address.js";
import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { bytes } from "./format.js";
import { live } from "./live.js";
import { Table } from "./table.js";
import { tenantPicker } from "./tenant-picker.js";
import { save, viewFile } from "./viewer.js";
import {
  badge,
  button,
  empty,
  heading,
  matches,
  muted,
  searchBox,
  select,
  when,
} from "./widgets.js";

const REFRESH_MS = 10_000;
const BATCH = 2000;

/** @typedef {{ key: string, files: number, bytes: number, changed_at: string }} Workspace */
/** @typedef {{ path: string, size: number, cid: string, storedAt: string, endedAt?: string }} Artifact */

/** @param {View} view */
function showWorkspaces(view) {
  const tenant = here().params.get("tenant") ?? "";
  /** @type {Workspace[]} */
  let workspaces = [];
  const search = searchBox("Filter workspaces", draw);
  const table = new Table("Workspaces", (/** @type {Workspace} */ each) => each.key, [
    {
      title: "Workspace",
      kind: "main",
      order: (each) => each.key,
      cell: ({ key }) => h("a", { href: link("artifacts", { tenant, key }) }, key),
    },
    {
      title: "Files",
      kind: "number",
      order: (each) => each.files,
      cell: (each) => each.files.toLocaleString(),
    },
    {
      title: "Size",
      kind: "number",
      order: (each) => each.bytes,
      cell: (each) => bytes(each.bytes),
    },
    {
      title: "Changed",
      kind: "minor",
      order: (each) => Date.parse(each.changed_at),
      cell: (each) => when(each.changed_at),
    },
  ]);

  function draw() {
    const ifNone = search.value
      ? empty("No workspace matches")
      : empty(
          "No artifacts yet",
          "What an agent leaves in ",
          h("code", {}, "/workspace/data"),
          " is kept here.",
        );
    table.show(
      workspaces.filter((each) => matches(search.value, each.key)),
      ifNone,
    );
  }

  const { notice } = live(view.signal, REFRESH_MS, async () => {
    workspaces = await view.api.get("v1/artifacts/keys");
    draw();
  });
  view.root.append(
    heading("Artifacts", "Files that outlive their sandboxes, by workspace.", tenantPicker(view)),
    h("div", { class: "toolbar" }, search),
    notice,
    h("div", { class: "card" }, table.element),
  );
}

/**
 * @param {View} view
 * @param {string} key
 */
function showFiles({ root, signal, api, me }, key) {
  const { params } = here();
  /** @type {Artifact[]} */
  let artifacts = [];
  let wanted = BATCH;

  /** @param {Artifact} artifact */
  const fetcher =
    ({ cid }) =>
    () =>
      api.request("GET", "v1/artifacts/content", { query: { key, cid } });

  /** @param {Artifact} artifact */
  const remove = ({ path }) =>
    confirm(
      "Delete",
      path,
      "It is no longer restored to new sandboxes. Its history keeps it for a time.",
      () => api.delete("v1/artifacts", { key, path }).then(refresh),
    );

  const table = new Table(
    "Artifacts",
    (/** @type {Artifact} */ each) => `${each.storedAt} ${each.cid} ${each.path}`,
    [
      {
        title: "Path",
        kind: "main",
        order: (each) => each.path,
        cell: (each) =>
          button(each.path, () => viewFile(each.path, fetcher(each)), {
            icon: "file",
            kind: "plain",
          }),
      },
      {
        title: "Version",
        kind: "minor",
        cell: (each) => (each.endedAt ? badge("earlier") : muted("present")),
      },
      {
        title: "Size",
        kind: "number",
        order: (each) => each.size,
        cell: (each) => bytes(each.size),
      },
      {
        title: "Stored",
        kind: "minor",
        order: (each) => Date.parse(each.storedAt),
        cell: (each) => when(each.storedAt),
      },
      {
        title: "Actions",
        kind: "buttons",
        cell: (each) => [
          button("Download", () => save(each.path, fetcher(each)), {
            icon: "download",
            of: each.path,
          }),
          me.holds.includes("manage") &&
            !each.endedAt &&
            button("Delete", () => remove(each), { icon: "remove", kind: "risky", of: each.path }),
        ],
      },
    ],
  );

  const search = searchBox("Filter by path", draw);
  const history = select(
    {
      "aria-label": "Versions",
      onchange: () => refresh().then(() => remember({ history: history.value })),
    },
    [
      ["", "Present versions"],
      ["true", "All versions"],
    ],
    params.get("history") ?? "",
  );
  const more = button("Load more", () => {
    wanted += BATCH;
    return refresh();
  });
  more.hidden = true;

  function draw() {
    table.show(
      artifacts.filter((each) => matches(search.value, each.path)),
      empty("No file matches"),
    );
  }

  const { notice, refresh } = live(signal, REFRESH_MS, async () => {
    const { items, hasMore } = await api.list(
      "v1/artifacts",
      { key, history: history.value },
      wanted,
    );
    artifacts = items.sort((a, b) => a.path.localeCompare(b.path));
    more.hidden = !hasMore;
    draw();
  });
  const all = h(
    "a",
    { class: "button", href: link("artifacts", { tenant: params.get("tenant") ?? "" }) },
    "All workspaces",
  );
  root.append(
    heading(key, `This workspace's artifacts, in ${api.tenant}.`, all),
    h("div", { class: "toolbar" }, search, history, more),
    notice,
    h("div", { class: "card" }, table.element),
  );
}

/** @param {View} view */
export function artifactsPage(view) {
  const key = here().params.get("key");
  if (key) showFiles(view, key);
  else showWorkspaces(view);
}
