// The operator's choice of which tenant a page shows.
import { here, link } from "./address.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { select } from "./widgets.js";

let isChoosing = false;

/**
 * For any other key, nothing.
 * @param {View} view
 */
export function tenantPicker({ me, api, signal }, { offersAll = false } = {}) {
  if (!me.operator) return null;
  const chosen = offersAll ? (here().params.get("tenant") ?? "") : api.tenant;
  const onchange = () => {
    isChoosing = true;
    location.hash = link(here().path[0] || "sandboxes", { tenant: picker.value });
  };
  /** @type {HTMLSelectElement} */
  const picker = select(
    { "aria-label": "Tenant", onchange },
    offersAll ? [["", "All tenants"]] : [],
  );

  // Each choice makes a new page, and an arrow key must be able to go on to the next.
  if (isChoosing) queueMicrotask(() => picker.focus());
  isChoosing = false;

  live(signal, Infinity, async () => {
    /** @type {Tenant[]} */
    const tenants = await api.within(me.tenant).get("v1/tenants");
    picker.append(...tenants.map(({ name }) => h("option", {}, name)));
    picker.value = chosen;
  });
  return picker;
}
