// Asking for a key.
import { explain, send, storedKey, storeKey } from "./api.js";
import { field } from "./dialogs.js";
import { h, patch } from "./dom.js";

export const brand = () =>
  h("p", { class: "brand" }, h("img", { src: "ui/icon.svg", alt: "" }), h("span", {}, "hutch"));

/**
 * @param {string} key
 * @returns {Promise<Key>}
 */
async function identify(key) {
  if (!/^[!-~]+$/.test(key)) throw new Error("a key has only ASCII letters, digits and _");
  return (await send("v1/whoami", {}, { headers: { "X-API-Key": key } })).json();
}

/**
 * Resolves with the key that this tab has, or else with the first good one that is typed.
 * @param {string} [reason] Why the last one stopped working.
 * @returns {Promise<Key>}
 */
export async function signIn(reason) {
  const stored = storedKey();
  try {
    if (stored) return await identify(stored);
  } catch (error) {
    reason = explain(error);
  }

  // It has no name, so no submission could put the key in an address.
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const notice = h("p", { class: "notice", role: "alert" }, reason);
  const form = h(
    "form",
    { class: "card" },
    brand(),
    h("h1", {}, "Sign in"),
    field("API key", input),
    notice,
    h("button", { class: "button primary" }, "Sign in"),
    h(
      "p",
      { class: "muted" },
      h("code", {}, "hutch env"),
      " prints a key, and with ",
      h("code", {}, "--operator"),
      " the one that sees every tenant. Only this tab keeps it.",
    ),
  );
  document.title = "Sign in · hutch";
  document.body.replaceChildren(h("main", { class: "sign-in" }, form));
  input.focus();

  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const key = input.value.trim();
      try {
        const me = await identify(key);
        storeKey(key);
        resolve(me);
      } catch (error) {
        patch(notice, explain(error));
        input.select();
      }
    });
  });
}
