// What the list of sandboxes and the page for one both show.
import { route } from "./api.js";
import { confirm } from "./dialogs.js";
import { button, muted, toast, when } from "./widgets.js";

const YEAR_MS = 365 * 24 * 3600 * 1000;

/**
 * A workspace's sandbox has a deadline that never comes, and rests when its agent stops calling.
 * @param {Sandbox} box
 */
export const endOf = ({ workspace, state, ends_at }) =>
  workspace && state === "running" && Date.parse(ends_at ?? "") > Date.now() + YEAR_MS
    ? muted("when idle")
    : when(ends_at);

/** @param {Sandbox} box */
export function labelsOf(box) {
  const pairs = Object.entries(box.metadata).filter(([name]) => !name.startsWith("hutch."));
  if (box.workspace) pairs.unshift(["workspace", box.workspace]);
  return pairs.map((pair) => pair.join("="));
}

/**
 * A button for each thing that the server says this key can do to the sandbox now.
 * @param {import("./api.js").Api} api
 * @param {Sandbox} box
 * @param {() => void} refresh
 */
export function actionButtons(api, { id, actions, timeout_s }, refresh, { inRow = false } = {}) {
  const path = route`sandboxes/${id}`;

  async function fork() {
    const [{ sandbox, error }] = await api.post(`${path}/fork`);
    if (error) throw new Error(error.message);
    toast(`Forked into ${sandbox.sandboxID}`);
  }
  const kill = () =>
    confirm("Kill", id, "Its processes end and its files are lost. Its log stays for a week.", () =>
      api.delete(path),
    );

  /** @type {[string, string, import("./icons.js").IconName, () => Promise<unknown>][]} */
  const all = [
    ["pause", "Pause", "pause", () => api.post(`${path}/pause`)],
    ["resume", "Resume", "resume", () => api.post(`${path}/resume`, { timeout: timeout_s })],
    [
      "stop",
      "Stop",
      "stop",
      () =>
        confirm("Stop", id, "Its processes end, and its files are kept until it is resumed.", () =>
          api.post(`${path}/pause`, { memory: false }),
        ),
    ],
    ["fork", "Fork", "fork", fork],
    ["kill", "Kill", "remove", kill],
  ];
  return all
    .filter(([name]) => actions.includes(name) && !(inRow && name === "stop"))
    .map(([name, label, icon, act]) =>
      button(label, () => act().finally(() => void refresh()), {
        icon,
        kind: name === "kill" ? "risky" : "",
        of: inRow ? id : undefined,
      }),
    );
}
