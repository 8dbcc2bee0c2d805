// Keys and tenants, for the operator. Any other key sees only itself.
import { link } from "./address.js";
import { route } from "./api.js";
import { ask, confirm, field, row, show } from "./dialogs.js";
import { h } from "./dom.js";
import { date } from "./format.js";
import { live } from "./live.js";
import { Table } from "./table.js";
import {
  badge,
  button,
  card,
  empty,
  heading,
  matches,
  mono,
  searchBox,
  select,
  terms,
  when,
} from "./widgets.js";

const REFRESH_MS = 5000;
const DAY_S = 86_400;

/** @param {Key} key */
const rightsOf = (key) => (key.operator ? "operator" : key.holds.join(", ") || "read-only");

/** @param {string} text */
const listOf = (text) => (text ? text.split(/[\s,]+/) : undefined);

/** @param {{ name: string, key: string }} made */
function showSecret({ name, key }) {
  /** @type {HTMLInputElement} */
  const box = h("input", {
    class: "mono",
    readonly: true,
    value: key,
    onfocus: () => box.select(),
  });
  const copy = button(
    "Copy",
    async () => {
      await navigator.clipboard.writeText(key);
      copy.textContent = "Copied";
    },
    { kind: "primary" },
  );
  const content = h("div", {}, field("Copy it now. It is shown only this once.", box));
  show(`The key ${name}`, content, { kind: "", buttons: [isSecureContext && copy] });
}

/** @param {import("./api.js").Api} api */
async function askForKey(api) {
  /** @type {(name: string, placeholder: string) => HTMLElement} */
  const text = (name, placeholder) =>
    h("input", { name, placeholder, required: !placeholder, autocomplete: "off" });
  const fields = [
    row(field("Name", text("name", "")), field("Tenant", text("tenant", "a new one"))),
    row(
      field(
        "Holds",
        select({ name: "holds" }, ["spawn, manage", "spawn", "manage", ["", "nothing: read-only"]]),
      ),
      field("Kind", select({ name: "kind" }, ["user", "agent", "service"])),
    ),
    row(
      field("Only these templates", text("templates", "all")),
      field("Only these profiles", text("profiles", "all")),
    ),
    field(
      "Expires after (days)",
      h("input", { name: "days", type: "number", min: 1, placeholder: "never" }),
    ),
  ];
  await ask({ title: "New key", verb: "Create" }, fields, async (values) => {
    const made = await api.post("v1/keys", {
      name: values.name,
      tenant: values.tenant || undefined,
      kind: values.kind,
      holds: listOf(values.holds) ?? [],
      templates: listOf(values.templates),
      profiles: listOf(values.profiles),
      ttl_seconds: Number(values.days) * DAY_S || undefined,
    });
    setTimeout(showSecret, 0, made); // once the form has closed, and given the focus back
  });
}

/**
 * @param {import("./api.js").Api} api
 * @param {() => unknown} refresh
 */
function keysTable(api, refresh) {
  /** @param {Key} key */
  function remove({ id, name, operator }) {
    const consequence = operator
      ? "A fresh one takes its place, and you are signed out. `hutch env --operator` prints it."
      : "It stops working at once. Its tenant's sandboxes run on.";
    return confirm("Remove", name, consequence, () =>
      api.delete(route`v1/keys/${id}`).then(refresh),
    );
  }
  return new Table("Keys", (/** @type {Key} */ key) => key.id, [
    {
      title: "Name",
      kind: "main",
      order: (key) => key.name,
      cell: (key) => [h("strong", {}, key.name), h("small", { class: "mono" }, key.id)],
    },
    { title: "Tenant", order: (key) => key.tenant, cell: (key) => key.tenant },
    { title: "Kind", kind: "minor", order: (key) => key.kind, cell: (key) => key.kind },
    {
      title: "Holds",
      kind: "minor",
      order: rightsOf,
      cell(key) {
        const only = [...(key.templates ?? []), ...(key.profiles ?? [])].join(", ");
        return [rightsOf(key), only && h("small", {}, `only ${only}`)];
      },
    },
    {
      title: "Made",
      kind: "minor",
      order: (key) => Date.parse(key.created_at),
      cell: (key) => when(key.created_at),
    },
    { title: "Expires", kind: "minor", cell: (key) => when(key.expires_at) },
    {
      title: "Actions",
      kind: "buttons",
      cell: (key) =>
        button("Remove", () => remove(key), { icon: "remove", kind: "risky", of: key.name }),
    },
  ]);
}

/**
 * @param {import("./api.js").Api} api
 * @param {() => unknown} refresh
 */
function tenantsTable(api, refresh) {
  /** @param {Tenant} tenant */
  function blockButton({ name, blocked }) {
    const change = () =>
      api.post(route`v1/tenants/${name}/${blocked ? "unblock" : "block"}`).then(refresh);
    const block = () =>
      confirm(
        "Block",
        name,
        "Its sandboxes are paused and its keys refused. No data is lost.",
        change,
      );
    return blocked ? button("Unblock", change, { of: name }) : button("Block", block, { of: name });
  }
  return new Table("Tenants", (/** @type {Tenant} */ each) => each.name, [
    {
      title: "Name",
      kind: "main",
      order: (each) => each.name,
      cell: ({ name }) => h("a", { href: link("sandboxes", { tenant: name }) }, name),
    },
    { title: "State", cell: (each) => badge(each.blocked ? "blocked" : "active") },
    {
      title: "Sandboxes",
      kind: "number minor",
      order: (each) => each.sandboxes,
      cell: (each) => each.sandboxes,
    },
    {
      title: "Snapshots",
      kind: "number minor",
      order: (each) => each.snapshots,
      cell: (each) => each.snapshots,
    },
    { title: "Keys", kind: "number minor", order: (each) => each.keys, cell: (each) => each.keys },
    {
      title: "Actions",
      kind: "buttons",
      cell: (each) => each.name !== api.me.tenant && blockButton(each),
    },
  ]);
}

/** @param {View} view */
function showOwnKey({ root, me }) {
  const facts = terms([
    ["Name", me.name],
    ["Id", mono(me.id)],
    ["Tenant", me.tenant],
    ["Kind", me.kind],
    ["Holds", rightsOf(me)],
    ["Templates", me.templates?.join(", ") ?? "all"],
    ["Profiles", me.profiles?.join(", ") ?? "all"],
    ["Made", date(me.created_at)],
    ["Expires", when(me.expires_at)],
  ]);
  root.append(
    heading("Keys", "Only the operator's key can list, make and remove keys."),
    card("This key", h("dl", {}, ...facts)),
  );
}

/** @param {View} view */
export function keysPage(view) {
  const { root, signal, me } = view;
  if (!me.operator) return showOwnKey(view);

  const api = view.api.within(me.tenant);
  /** @type {[Key[], Tenant[]]} */
  let [keys, tenants] = [[], []];
  const { notice, refresh } = live(signal, REFRESH_MS, async () => {
    [keys, tenants] = await Promise.all([api.get("v1/keys"), api.get("v1/tenants")]);
    draw();
  });
  const tables = { keys: keysTable(api, refresh), tenants: tenantsTable(api, refresh) };
  const search = searchBox("Filter keys and tenants", draw);

  function draw() {
    tables.keys.show(
      keys.filter((key) => matches(search.value, key.name, key.id, key.tenant)),
      empty("No key matches"),
    );
    tables.tenants.show(
      tenants.filter((each) => matches(search.value, each.name)),
      empty("No tenant matches"),
    );
  }

  root.append(
    heading(
      "Keys",
      "Who may use this server.",
      button("New key", () => askForKey(api).then(refresh), { icon: "plus", kind: "primary" }),
    ),
    h("div", { class: "toolbar" }, search),
    notice,
    h(
      "div",
      { class: "stack" },
      card("Keys", tables.keys.element),
      card("Tenants", tables.tenants.element),
    ),
  );
}
