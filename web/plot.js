// A plot of one quantity over time. A pointer, or the arrow keys, read off any sample.
import { h, patch, svg } from "./dom.js";
import { clock } from "./format.js";

const WIDTH = 1000;
const HEIGHT = 100;

export class Plot {
  /** @type {number[]} */
  #times = [];
  /** @type {number[]} */
  #values = [];
  /** @type {number | undefined} The time of the sample being read off. */
  #picked;
  #reading = h("p", { class: "reading" });
  #top = h("span", { class: "top" });
  #axis = h("p", { class: "axis" });
  #area = svg("path", { class: "area" });
  #line = svg("path", { class: "line" });
  #cursor = svg("path", { class: "cursor" });
  #scale;

  /**
   * @param {string} title
   * @param {{ limit: number, least: number, format: (value: number) => string, of?: string }} scale
   *   The top of the plot is `least`, doubled until the values fit, and at most `limit`.
   */
  constructor(title, scale) {
    this.#scale = scale;
    const grid = svg("path", {
      class: "grid",
      d: `M0 0H${WIDTH}M0 ${HEIGHT / 2}H${WIDTH}M0 ${HEIGHT}H${WIDTH}`,
    });
    const picture = svg(
      "svg",
      {
        viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
        preserveAspectRatio: "none",
        "aria-hidden": "true",
        onpointermove: (/** @type {PointerEvent} */ event) => {
          const { left, width } = picture.getBoundingClientRect();
          const x = (WIDTH * (event.clientX - left)) / width;
          const distances = this.#times.map((time) => Math.abs(this.#x(time) - x));
          this.#pick(distances.indexOf(Math.min(...distances)));
        },
        onpointerleave: () => this.#pick(-1),
      },
      grid,
      this.#area,
      this.#line,
      this.#cursor,
    );
    const attributes = {
      class: `card plot ${title.toLowerCase()}`,
      "aria-label": title,
      tabindex: 0,
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.#step(event),
      onblur: () => this.#pick(-1),
    };
    this.element = h(
      "figure",
      attributes,
      h("h2", {}, title),
      this.#reading,
      this.#top,
      picture,
      this.#axis,
    );
  }

  /**
   * @param {number[]} times
   * @param {number[]} values
   */
  show(times, values) {
    this.#times = times;
    this.#values = values;
    const { limit, least, format } = this.#scale;
    const top = Math.min(
      least * 2 ** Math.ceil(Math.log2(Math.max(...values, least) / least)),
      limit,
    );
    const heights = values.map((value) => (HEIGHT * (1 - Math.min(value / top, 1))).toFixed(1));
    const points = times.map((time, at) => `L${this.#x(time).toFixed(1)} ${heights[at]}`);
    const line = times.length ? `M0 ${heights[0]}${points.join("")}` : "";
    this.#line.setAttribute("d", line);
    this.#area.setAttribute("d", line && `${line}V${HEIGHT}H0z`);
    patch(this.#top, format(top));
    const ends = times.length ? [times[0], times[times.length - 1]] : [];
    patch(this.#axis, ...ends.map((time) => h("span", {}, clock(time))));
    this.#pick(times.indexOf(this.#picked ?? NaN));
  }

  /** @param {number} time */
  #x(time) {
    const span = this.#times[this.#times.length - 1] - this.#times[0];
    return span ? (WIDTH * (time - this.#times[0])) / span : WIDTH;
  }

  /** @param {KeyboardEvent} event */
  #step(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const from = this.#picked ? this.#times.indexOf(this.#picked) : this.#times.length;
    if (step) this.#pick(Math.max(from + step, 0));
  }

  /** @param {number} at Out of range, for the latest. */
  #pick(at) {
    const { format, limit, of = format(limit) } = this.#scale;
    const time = (this.#picked = this.#times[at]);
    const value = this.#values[at] ?? this.#values.at(-1);
    this.#cursor.setAttribute("d", time ? `M${this.#x(time)} 0V${HEIGHT}` : "");
    patch(
      this.#reading,
      h("strong", {}, value === undefined ? "–" : format(value)),
      time ? ` at ${clock(time)}` : ` of ${of}`,
    );
  }
}
