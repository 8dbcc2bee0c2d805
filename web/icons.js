// Line icons, each one path on a grid of 24.
import { svg } from "./dom.js";

const PATHS = {
  sandbox: "M12 3 4 7.5v9L12 21l8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  artifact: "M3 5h18v4H3zM5 9v10h14V9M10 13h4",
  template: "m12 3 9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5",
  key: "M11 12a4 4 0 1 0 1 1l8-9M17 7l3 3",
  log: "M3 12h4l3-8 4 16 3-8h4",
  plus: "M12 5v14M5 12h14",
  pause: "M8 5v14M16 5v14",
  stop: "M6 6h12v12H6z",
  resume: "M7 5v14l12-7z",
  fork: "M6 4v4a4 4 0 0 0 4 4h4a4 4 0 0 0 4-4V4M12 12v8",
  remove: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  folder: "M3 5h6l2 3h10v11H3z",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
  refresh: "M20 12a8 8 0 1 1-2.5-5.8L20 9M20 4v5h-5",
  open: "M14 4h6v6M20 4l-9 9M18 14v6H4V6h6",
  theme: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18v18M12 8l5-3M12 13l8-5M12 18l9-5",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const attributes = { class: `icon icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
