// Making a sandbox.
import { here, link } from "./address.js";
import { ask, field, row } from "./dialogs.js";
import { h } from "./dom.js";
import { button, select } from "./widgets.js";

export const BUILT_IN_TEMPLATES = ["base", "code-interpreter-v1"];

/**
 * @param {Key} me
 * @param {string} template
 */
export const mayUse = (me, template) => me.templates?.includes(template) ?? true;

/** @param {Record<string, string>} values */
function bodyFor({ template, profile, minutes, cpus, memory, name, network, atEnd }) {
  const metadata = {
    name,
    "hutch.profile": profile,
    "hutch.cpus": cpus,
    "hutch.memory_mb": memory,
  };
  return {
    templateID: template,
    timeout: minutes ? Number(minutes) * 60 : undefined,
    autoPause: atEnd === "pause",
    allow_internet_access: network === "none" ? false : undefined,
    metadata: Object.fromEntries(Object.entries(metadata).filter(([, value]) => value)),
  };
}

/**
 * @param {View} view
 * @param {string} [template] A name or a snapshot's id, to start with.
 */
export async function askToCreate({ api, me }, template) {
  /** @type {[Template[], { name: string }[]]} */
  const [built, profiles] = await Promise.all([api.get("templates"), api.get("v1/profiles")]);
  const ready = built.filter((each) => each.tags.includes("default")).map((each) => each.names[0]);
  const names = [...BUILT_IN_TEMPLATES, ...ready].filter((each) => mayUse(me, each));
  if (template && !names.includes(template)) names.push(template);

  /** @type {(string | [string, string])[]} */
  const profileNames = profiles.map((each) => each.name);
  if (!me.profiles) profileNames.unshift(["", "default"]);

  /** @param {string} name */
  const number = (name) => h("input", { name, type: "number", min: 1, placeholder: "default" });
  const fields = [
    field("Name", h("input", { name: "name", placeholder: "optional", autocomplete: "off" })),
    row(
      field("Template", select({ name: "template" }, names, template)),
      field("Profile", select({ name: "profile" }, profileNames)),
    ),
    row(
      field("CPUs", number("cpus")),
      field("Memory (MiB)", number("memory")),
      field("Life (minutes)", number("minutes")),
    ),
    row(
      field(
        "Network",
        select({ name: "network" }, [
          ["all", "The internet"],
          ["none", "None"],
        ]),
      ),
      field(
        "When its time is up",
        select({ name: "atEnd" }, [
          ["kill", "Kill it"],
          ["pause", "Pause it"],
        ]),
      ),
    ),
  ];
  const title = me.operator ? `New sandbox in ${api.tenant}` : "New sandbox";
  await ask({ title, verb: "Create" }, fields, async (values) => {
    const { sandboxID } = await api.post("sandboxes", bodyFor(values));
    location.hash = link(`sandboxes/${sandboxID}`, { tenant: here().params.get("tenant") ?? "" });
  });
}

/** @param {View} view */
export const createButton = (view) =>
  view.me.holds.includes("spawn") &&
  button("New sandbox", () => askToCreate(view), { icon: "plus", kind: "primary" });
