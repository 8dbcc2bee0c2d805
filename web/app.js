// The dashboard's frame: who is signed in, and which page is showing.
import { actionLogPage } from "./action-log.js";
import { here, link } from "./address.js";
import { Api, signOut } from "./api.js";
import { artifactsPage } from "./artifacts.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { keysPage } from "./keys.js";
import { sandboxPage } from "./sandbox.js";
import { sandboxesPage } from "./sandboxes.js";
import { brand, signIn } from "./sign-in.js";
import { templatesPage } from "./templates.js";
import { button, empty, muted, toasts } from "./widgets.js";

const STORED_THEME = "hutch.theme";

/** @type {{ path: string, title: string, icon: import("./icons.js").IconName, show: (view: View) => void }[]} */
const PAGES = [
  { path: "sandboxes", title: "Sandboxes", icon: "sandbox", show: sandboxesPage },
  { path: "artifacts", title: "Artifacts", icon: "artifact", show: artifactsPage },
  { path: "templates", title: "Templates", icon: "template", show: templatesPage },
  { path: "keys", title: "Keys", icon: "key", show: keysPage },
  { path: "actions", title: "Action log", icon: "log", show: actionLogPage },
];

/** Switching back to what the system prefers means following the system again. */
function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (dataset.theme || system) === "dark" ? "light" : "dark";
  dataset.theme = other === system ? "" : other;
  localStorage.setItem(STORED_THEME, dataset.theme);
}

/** @param {KeyboardEvent} event */
function leadToSearch(event) {
  const isTyping =
    event.target instanceof Element && event.target.matches("input, textarea, select");
  const box = document.querySelector("main input[type=search]");
  if (event.key !== "/" || isTyping || !(box instanceof HTMLElement)) return;
  event.preventDefault();
  box.focus();
}

/**
 * @param {Key} me
 * @param {HTMLElement[]} links
 */
function sidebar(me, links) {
  const role = me.operator
    ? "all tenants"
    : me.holds.length
      ? me.tenant
      : `${me.tenant}, read-only`;
  return h(
    "aside",
    {},
    brand(),
    h("nav", { "aria-label": "Pages" }, ...links),
    h(
      "footer",
      {},
      h("p", { class: "who" }, h("strong", {}, me.name), muted(role)),
      button("Switch", switchTheme, { icon: "theme", of: "between light and dark" }),
      button("Sign out", () => signOut(), { icon: "leave", of: `of ${me.tenant}` }),
    ),
  );
}

/**
 * @param {Key} me
 * @param {AbortSignal} session
 */
function showFrame(me, session) {
  const main = h("main", { tabindex: -1 });
  const links = PAGES.map((page) => h("a", {}, icon(page.icon), h("span", {}, page.title)));
  const skip = button("Skip to the page", () => main.focus(), { kind: "skip" });
  document.body.replaceChildren(
    h("div", { class: "frame" }, skip, sidebar(me, links), main),
    toasts,
  );

  let visit = new AbortController();
  function showPage() {
    visit.abort();
    visit = new AbortController();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();

    const { path, params } = here();
    const page = PAGES.find((each) => each.path === (path[0] || "sandboxes"));
    const tenant = params.get("tenant") ?? undefined;
    PAGES.forEach((each, at) => {
      links[at].href = link(each.path, { tenant });
      links[at].ariaCurrent = each === page ? "page" : null;
    });

    const { signal } = visit;
    const view = {
      root: h("div", { class: "page" }),
      signal,
      api: new Api(me, signal, tenant),
      me,
    };
    main.replaceChildren(view.root);
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
    if (path[0] === "sandboxes" && path[1]) sandboxPage(view, path[1]);
    else if (page) page.show(view);
    else view.root.append(empty("There is no such page"));
  }
  addEventListener("hashchange", showPage, { signal: session });
  session.addEventListener("abort", () => visit.abort());
  showPage();
}

document.documentElement.dataset.theme = localStorage.getItem(STORED_THEME) ?? "";
addEventListener("keydown", leadToSearch);

for (let reason; ;) {
  const session = new AbortController();
  showFrame(await signIn(reason), session.signal);
  /** @type {CustomEvent<string | undefined>} */
  const event = await new Promise((resolve) =>
    addEventListener("signout", /** @type {EventListener} */ (resolve), { once: true }),
  );
  session.abort();
  toasts.replaceChildren();
  reason = event.detail;
}
