// A table that sorts, and holds one page of rows however many items it has. Its rows are updated in
// place, so that a refresh disturbs neither the focus nor a selection.
import { h, patch } from "./dom.js";

const PAGE_SIZE = 50;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => Child | Child[]} cell
 * @property {(item: Item) => string | number} [order] Numbers sort largest first, at first.
 * @property {string} [kind] Classes: main, number, buttons, or minor to hide it when narrow.
 */

/** @template Item */
export class Table {
  /** @type {Item[]} */
  #items = [];
  /** @type {Map<string, HTMLTableRowElement>} */
  #rows = new Map();
  /** @type {Column<Item> | undefined} */
  #sortedBy;
  #direction = 1;
  #page = 0;
  #body = h("tbody", { onkeydown: (event) => this.#move(event) });
  #blank = h("div", {}, h("p", { class: "empty" }, "Loading…"));
  #range = h("span");
  #previous = this.#turner("Previous", -1);
  #next = this.#turner("Next", 1);
  #pager = h("footer", { class: "pager", hidden: true }, this.#range, this.#previous, this.#next);
  #columns;
  #keyOf;
  #headers;
  #table;

  /**
   * @param {string} label
   * @param {(item: Item) => string} keyOf
   * @param {(Column<Item> | false)[]} columns
   */
  constructor(label, keyOf, columns) {
    this.#keyOf = keyOf;
    this.#columns = columns.filter((column) => column !== false);
    this.#headers = this.#columns.map((column) => {
      const words = column.order
        ? h("button", { type: "button", onclick: () => this.#sortBy(column) }, column.title)
        : h("span", {}, column.title);
      return h("th", { scope: "col", class: column.kind }, words);
    });
    const head = h("thead", {}, h("tr", {}, ...this.#headers));
    this.#table = h("table", { "aria-label": label, hidden: true }, head, this.#body);
    const scroller = h("div", { class: "scroller" }, this.#table);
    this.element = h("div", { class: "table", tabindex: -1 }, scroller, this.#blank, this.#pager);
  }

  /**
   * @param {Item[]} items
   * @param {Child} ifNone
   */
  show(items, ifNone) {
    this.#items = items;
    patch(this.#blank, items.length === 0 && ifNone);
    this.#draw();
  }

  /** Has the next `show` start at the first page. */
  rewind() {
    this.#page = 0;
  }

  /**
   * @param {string} label
   * @param {number} step
   */
  #turner(label, step) {
    const onclick = () => {
      this.#page += step;
      this.#draw();
    };
    return h("button", { type: "button", class: "button", onclick }, label);
  }

  /** @param {Column<Item>} column */
  #sortBy(column) {
    const first = typeof column.order?.(this.#items[0]) === "number" ? -1 : 1;
    this.#direction = column === this.#sortedBy ? -this.#direction : first;
    this.#sortedBy = column;
    const word = this.#direction > 0 ? "ascending" : "descending";
    this.#headers.forEach((th, at) => (th.ariaSort = this.#columns[at] === column ? word : null));
    this.rewind();
    this.#draw();
  }

  #sorted() {
    const order = this.#sortedBy?.order;
    if (!order) return this.#items;
    return this.#items.toSorted((a, b) => {
      const [x, y] = [order(a), order(b)];
      return x < y ? -this.#direction : x > y ? this.#direction : 0;
    });
  }

  #draw() {
    const count = this.#items.length;
    const last = Math.max(Math.ceil(count / PAGE_SIZE) - 1, 0);
    this.#page = Math.max(Math.min(this.#page, last), 0);
    const start = this.#page * PAGE_SIZE;
    const shown = this.#sorted().slice(start, start + PAGE_SIZE);

    const focused = document.activeElement;
    const hadFocus = this.#body.contains(focused);
    const focusedRow = focused?.closest("tr");
    this.#place(shown);
    this.#table.hidden = count === 0;
    if (hadFocus && document.activeElement !== focused) this.#refocus(focused, focusedRow);

    this.#pager.hidden = last === 0;
    this.#previous.ariaDisabled = String(this.#page === 0);
    this.#next.ariaDisabled = String(this.#page === last);
    const [from, to, all] = [start + 1, start + shown.length, count].map((n) => n.toLocaleString());
    patch(this.#range, `${from}–${to} of ${all}`);
  }

  /** @param {Item[]} items */
  #place(items) {
    const before = this.#rows;
    this.#rows = new Map();
    for (const item of items) {
      const key = this.#keyOf(item);
      const row =
        before.get(key) ??
        h("tr", {}, ...this.#columns.map(({ kind }) => h("td", { class: kind })));
      before.delete(key);
      this.#columns.forEach((column, at) => patch(row.cells[at], ...[column.cell(item)].flat()));
      this.#rows.set(key, row);
    }
    for (const row of before.values()) row.remove();
    [...this.#rows.values()].forEach((row, at) => {
      if (this.#body.rows[at] !== row) this.#body.insertBefore(row, this.#body.rows[at] ?? null);
    });
  }

  /**
   * @param {Element | null} focused
   * @param {Element | null | undefined} row
   */
  #refocus(focused, row) {
    const target = focused?.isConnected ? focused : row?.isConnected && controlIn(row);
    (target instanceof HTMLElement ? target : this.element).focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const row = event.target instanceof Element ? event.target.closest("tr") : null;
    const to = { ArrowUp: row?.previousElementSibling, ArrowDown: row?.nextElementSibling }[
      event.key
    ];
    if (!to) return;
    event.preventDefault();
    controlIn(to)?.focus();
  }
}

/** @param {Element} row */
const controlIn = (row) => /** @type {HTMLElement | null} */ (row.querySelector("a, button"));
