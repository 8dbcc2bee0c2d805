// Modal dialogs. The browser keeps the focus inside one, and gives it back afterwards.
import { explain } from "./api.js";
import { h, patch } from "./dom.js";
import { button } from "./widgets.js";

/**
 * @param {string} title
 * @param {string} kind
 * @param {Child[]} children
 */
function open(title, kind, ...children) {
  const attributes = { class: kind, "aria-label": title, onclose: () => dialog.remove() };
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", attributes, h("h2", {}, title), ...children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {{ kind?: string, buttons?: Child[] }} [options]
 */
export function show(title, content, { kind = "wide", buttons = [] } = {}) {
  const close = button("Close", () => dialog.close());
  /** @type {HTMLDialogElement} */
  const dialog = open(title, kind, content, h("footer", {}, ...buttons, close));
  return dialog;
}

/**
 * A form, which stays open with the reason if `submit` fails. Resolves once it has closed.
 * @param {{ title: string, verb: string, isDangerous?: boolean }} words
 * @param {Child[]} fields
 * @param {(values: Record<string, string>) => Promise<unknown>} submit
 */
export function ask({ title, verb, isDangerous }, fields, submit) {
  const notice = h("p", { class: "notice", role: "alert" });
  const cancel = button("Cancel", () => dialog.close());
  const confirm = h("button", { class: `button ${isDangerous ? "danger" : "primary"}` }, verb);
  const form = h("form", {}, ...fields, notice, h("footer", {}, cancel, confirm));
  const dialog = open(title, "", form);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    const values = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    try {
      await submit(Object.fromEntries(values));
      dialog.close();
    } catch (error) {
      patch(notice, explain(error));
    }
    confirm.ariaBusy = null;
  });
  return new Promise((resolve) => dialog.addEventListener("close", resolve));
}

/**
 * For what cannot be undone. The focus starts on Cancel.
 * @param {string} verb
 * @param {string} name Of what it is done to.
 * @param {string} consequence
 * @param {() => Promise<unknown>} action
 */
export const confirm = (verb, name, consequence, action) =>
  ask({ title: `${verb} ${name}?`, verb, isDangerous: true }, [h("p", {}, consequence)], action);

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h("label", { class: "field" }, label, control);

/** @param {Child[]} fields */
export const row = (...fields) => h("div", { class: "fields" }, ...fields);
