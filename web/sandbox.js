// The page for one sandbox: its state and its buttons, above tabs.
import { here, link, remember } from "./address.js";
import { Api } from "./api.js";
import { h, patch } from "./dom.js";
import { filesTab } from "./files.js";
import { live } from "./live.js";
import { logTab } from "./log.js";
import { overviewTab } from "./overview.js";
import { processesTab } from "./processes.js";
import { actionButtons, endOf } from "./sandbox-parts.js";
import { terminalTab } from "./terminal.js";
import { badge, empty, muted, when } from "./widgets.js";

const REFRESH_MS = 1500;

/**
 * @typedef {object} Tab
 * @property {string} title
 * @property {(view: View, current: () => Sandbox) => void} show
 * @property {boolean} [isInside] It needs the sandbox running, and a key that may use it.
 * @property {boolean} [lasts] It goes on behind other tabs, and through a pause.
 */

/** @type {Record<string, Tab>} */
const TABS = {
  overview: { title: "Overview", show: overviewTab },
  terminal: { title: "Terminal", show: terminalTab, isInside: true, lasts: true },
  files: { title: "Files", show: filesTab, isInside: true },
  processes: { title: "Processes", show: processesTab, isInside: true },
  log: { title: "Log", show: logTab },
};

/**
 * @param {Tab} tab
 * @param {Sandbox} box
 */
const isUsable = (tab, box) => !tab.isInside || box.actions.includes("attach");

class Tabs {
  list = h("div", {
    role: "tablist",
    "aria-label": "Views",
    onkeydown: (event) => this.#move(event),
  });
  panels = h("div");
  #chosen = here().params.get("tab") ?? "";
  /** @type {Map<string, { root: HTMLElement, life: AbortController, state: string }>} */
  #open = new Map();
  #view;
  #box;

  /**
   * @param {View} view
   * @param {Sandbox} box
   */
  constructor(view, box) {
    this.#view = view;
    this.#box = box;
    view.signal.addEventListener("abort", () => this.#open.forEach(({ life }) => life.abort()));
  }

  get #offered() {
    const mayEnter = this.#box.actions.some((each) => each === "attach" || each === "resume");
    return Object.keys(TABS).filter((name) => mayEnter || !TABS[name].isInside);
  }

  update(box = this.#box) {
    this.#box = box;
    const offered = this.#offered;
    if (!offered.includes(this.#chosen)) this.#chosen = offered[0];
    patch(this.list, ...offered.map((name) => this.#button(name)));

    for (const [name, { root, life, state }] of this.#open) {
      root.hidden = name !== this.#chosen;
      const goesOn =
        TABS[name].lasts && state === "running" && ["running", "paused"].includes(box.state);
      if (goesOn || (!root.hidden && state === box.state)) continue;
      life.abort();
      root.remove();
      this.#open.delete(name);
    }
    if (!this.#open.has(this.#chosen)) this.#show(this.#chosen);
  }

  /** @param {string} name */
  #show(name) {
    const tab = TABS[name];
    const life = new AbortController();
    const root = h("div", { role: "tabpanel", "aria-label": tab.title });
    this.#open.set(name, { root, life, state: this.#box.state });
    this.panels.append(root);

    const { me } = this.#view;
    const api = new Api(me, life.signal, this.#box.tenant);
    if (isUsable(tab, this.#box)) tab.show({ root, signal: life.signal, api, me }, () => this.#box);
    else
      root.append(
        h(
          "div",
          { class: "card" },
          empty(`This sandbox is ${this.#box.state}`, "Resume it to look inside."),
        ),
      );
  }

  /** @param {string} name */
  #button(name) {
    const isChosen = name === this.#chosen;
    const attributes = {
      type: "button",
      role: "tab",
      "aria-selected": String(isChosen),
      tabindex: isChosen ? 0 : -1,
    };
    return h("button", { ...attributes, onclick: () => this.#choose(name) }, TABS[name].title);
  }

  /** @param {string} name */
  #choose(name) {
    this.#chosen = name;
    remember({ tab: name });
    this.update();
    this.#buttons[this.#offered.indexOf(name)].focus();
    this.#open.get(name)?.root.dispatchEvent(new Event("chosen"));
  }

  get #buttons() {
    return [...this.list.querySelectorAll("button")];
  }

  /**
   * Arrows only move the focus, since to choose the terminal is to start a shell.
   * @param {KeyboardEvent} event
   */
  #move(event) {
    const buttons = this.#buttons;
    const at = buttons.findIndex((each) => each === event.target);
    const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % buttons.length, Home: 0, End: -1 }[
      event.key
    ];
    if (to === undefined) return;
    event.preventDefault();
    buttons.at(to)?.focus();
  }
}

/** @param {Sandbox} box */
function summary(box) {
  if (box.state === "ended") return [`Ended `, when(box.ends_at), `: ${box.reason}`];
  const end = box.state === "running" ? " · its time is up " : " · is deleted ";
  return [
    `${box.template} · started `,
    when(box.started_at),
    box.ends_at && end,
    box.ends_at && endOf(box),
  ];
}

/**
 * @param {View} view
 * @param {string} id
 */
export function sandboxPage(view, id) {
  const { root, signal, me } = view;
  const api = view.api.within(me.tenant);
  const title = h("h1", { class: "mono" }, id);
  const state = h("span");
  const about = h("p", { class: "muted" });
  const tools = h("div", { class: "tools" });
  const body = h("div");
  /** @type {Tabs | undefined} */
  let tabs;
  /** @type {Sandbox | undefined} */
  let box;

  const { notice, refresh } = live(signal, REFRESH_MS, async () => {
    if (box?.state === "ended") return;
    const query = { id, all_tenants: String(me.operator) };
    [box] = await api.get("v1/sandboxes", query);
    if (!box) [box] = await api.get("v1/sandboxes", { ...query, ended: "true" });
    if (!box) {
      if (!tabs)
        patch(
          body,
          h(
            "div",
            { class: "card" },
            empty("There is no such sandbox", "It ended long ago, or this key cannot see it."),
          ),
        );
      return;
    }
    patch(state, badge(box.state));
    patch(about, ...summary(box));

    const hadFocus = tools.contains(document.activeElement);
    patch(tools, ...actionButtons(api.within(box.tenant), box, refresh));
    if (hadFocus && !tools.contains(document.activeElement)) tools.querySelector("button")?.focus();

    if (!tabs) {
      tabs = new Tabs(view, box);
      body.replaceChildren(tabs.list, tabs.panels);
    }
    tabs.update(box);
  });

  document.title = `${id} · hutch`;
  const all = link("sandboxes", { tenant: here().params.get("tenant") ?? "" });
  const words = h(
    "div",
    {},
    h("div", { class: "title" }, h("a", { href: all }, "Sandboxes"), muted("/"), title, state),
    about,
  );
  root.append(h("header", { class: "heading" }, words, tools), notice, body);
}
