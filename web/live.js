// Keeping part of a page up to date.
import { explain } from "./api.js";
import { h, patch } from "./dom.js";

/**
 * Runs `work` now and then every `ms`, while the tab is in view and until the signal is aborted.
 * Its failures show in `notice`, for the caller to place. `refresh` has it run again at once.
 * @param {AbortSignal} signal
 * @param {number} ms Or Infinity, for only when asked.
 * @param {() => Promise<unknown>} work
 */
export function live(signal, ms, work) {
  const notice = h("p", { class: "notice", role: "status" });
  let timer = 0;
  let isRunning = false;
  let isWanted = false;

  async function refresh() {
    isWanted = true;
    if (isRunning || signal.aborted || document.hidden) return;
    clearTimeout(timer);
    isRunning = true;
    isWanted = false;
    try {
      await work();
      patch(notice);
    } catch (error) {
      if (!signal.aborted) patch(notice, explain(error));
    }
    isRunning = false;
    if (isWanted || ms < Infinity) timer = setTimeout(refresh, isWanted ? 0 : ms);
  }

  document.addEventListener("visibilitychange", () => isWanted && refresh(), { signal });
  queueMicrotask(refresh);
  return { notice, refresh };
}
