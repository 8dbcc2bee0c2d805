// A browser for a sandbox's files.
import { here, remember } from "./address.js";
import { confirm } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { bytes, counted } from "./format.js";
import { Inside } from "./inside.js";
import { live } from "./live.js";
import { Table } from "./table.js";
import { save, viewFile } from "./viewer.js";
import { button, empty, matches, mono, muted, searchBox, toast, when } from "./widgets.js";

const NAMES = new Intl.Collator([], { numeric: true });

/** @param {Entry} entry */
const isFolder = (entry) => entry.type === "FILE_TYPE_DIRECTORY";

/**
 * @param {string} path
 * @param {(path: string) => void} go
 */
function crumbs(path, go) {
  const names = path.split("/").filter(Boolean);
  const steps = names.map((name, at) =>
    button(name, () => go(`/${names.slice(0, at + 1).join("/")}`), { kind: "plain" }),
  );
  return [
    button("/", () => go("/"), { kind: "plain" }),
    ...steps.flatMap((step, at) => [at > 0 && muted("/"), step]),
  ];
}

/**
 * @param {View} view
 * @param {() => Sandbox} current
 */
export function filesTab({ root, signal, api }, current) {
  /** @type {Inside} */
  let inside;
  /** @type {Entry[]} */
  let entries = [];
  let folder = here().params.get("path") ?? ".";
  const trail = h("nav", { class: "crumbs mono", "aria-label": "Folder" });
  const search = searchBox("Filter this folder", draw);

  /** @param {Entry} entry */
  const fetcher = (entry) => () => inside.read(entry.path, signal);

  /** @param {Entry} entry */
  const remove = ({ name, path }) =>
    confirm("Delete", name, `${path} is removed from the sandbox, with anything in it.`, () =>
      inside.call("filesystem.Filesystem/Remove", { path }).then(refresh),
    );

  const table = new Table("Files", (/** @type {Entry} */ entry) => entry.path, [
    {
      title: "Name",
      kind: "main",
      order: (entry) => entry.name,
      cell: (entry) => [
        isFolder(entry)
          ? button(entry.name, () => go(entry.path), { icon: "folder", kind: "plain" })
          : button(entry.name, () => viewFile(entry.path, fetcher(entry)), {
              icon: "file",
              kind: "plain",
            }),
        entry.symlinkTarget && h("small", {}, `→ ${entry.symlinkTarget}`),
      ],
    },
    {
      title: "Size",
      kind: "number",
      order: (entry) => (isFolder(entry) ? -1 : Number(entry.size)),
      cell: (entry) => (isFolder(entry) ? muted("–") : bytes(Number(entry.size))),
    },
    { title: "Mode", kind: "minor", cell: (entry) => muted(mono(entry.permissions)) },
    { title: "Owner", kind: "minor", cell: (entry) => entry.owner },
    {
      title: "Changed",
      kind: "minor",
      order: (entry) => Date.parse(entry.modifiedTime),
      cell: (entry) => when(entry.modifiedTime),
    },
    {
      title: "Actions",
      kind: "buttons",
      cell: (entry) => [
        !isFolder(entry) &&
          button("Download", () => save(entry.path, fetcher(entry)), {
            icon: "download",
            of: entry.name,
          }),
        button("Delete", () => remove(entry), { icon: "remove", kind: "risky", of: entry.name }),
      ],
    },
  ]);

  function draw() {
    const found = entries.filter((entry) => matches(search.value, entry.name));
    table.show(found, empty(search.value ? "No name matches" : "This folder is empty"));
  }

  /** @param {string} path */
  function go(path) {
    folder = path;
    remember({ path });
    search.value = "";
    table.rewind();
    table.element.focus({ preventScroll: true });
    return refresh();
  }

  const { notice, refresh } = live(signal, Infinity, async () => {
    inside ??= await Inside.open(api, current().id);
    if (folder === ".")
      folder = (await inside.call("filesystem.Filesystem/Stat", { path: folder }, { signal })).entry
        .path;
    patch(trail, ...crumbs(folder, go));
    table.element.hidden = false;
    const listing = await inside
      .call("filesystem.Filesystem/ListDir", { path: folder, depth: 1 }, { signal })
      .catch((error) => {
        table.element.hidden = true; // it is another folder's
        throw error;
      });
    entries = listing.entries ?? [];
    entries.sort(
      (a, b) => Number(isFolder(b)) - Number(isFolder(a)) || NAMES.compare(a.name, b.name),
    );
    draw();
  });

  /** @param {File[]} files */
  async function upload(files) {
    const into = folder;
    const write = async () => {
      for (const file of files) await inside.write(`${into}/${file.name}`, file);
      toast(`Uploaded ${counted(files.length, "file")}`);
    };
    const taken = files.filter((file) => entries.some((entry) => entry.name === file.name));
    const names = taken.map((file) => file.name).join(", ");
    await (
      names ? confirm("Replace", names, "What is there now is lost.", write) : write()
    ).finally(refresh);
  }

  const chooseFiles = () =>
    new Promise((resolve) => {
      const onchange = () => resolve(upload([...(chooser.files ?? [])]));
      /** @type {HTMLInputElement} */
      const chooser = h("input", { type: "file", multiple: true, onchange, oncancel: resolve });
      chooser.click();
    });

  root.append(
    h(
      "div",
      { class: "toolbar" },
      trail,
      search,
      button("Refresh", refresh, { icon: "refresh" }),
      button("Upload", chooseFiles, { icon: "upload" }),
    ),
    notice,
    h("div", { class: "card" }, table.element),
  );
}
