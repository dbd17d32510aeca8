// The list of lines, which may come from several scans, and its selection.
import { getElement } from "./dom.js";
import { LineRow } from "./line_row.js";

export class LineList {
  rows = [];
  selectedRow = null;
  #listener;
  #element = getElement("lines");
  #observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries)
        this.rows.find((row) => row.element === target)?.setVisible(isIntersecting);
    },
    { root: getElement("line-viewport"), rootMargin: "300px" },
  );

  /** `listener` is that of LineRow. */
  constructor(listener) {
    this.#listener = listener;
  }

  /** `entries` are {store, line}. Rows that stay keep their elements, and so the focus and the cursor. */
  render(entries) {
    const makeKey = (store, id) => `${store.id}/${id}`;
    const oldRows = new Map(this.rows.map((row) => [makeKey(row.store, row.id), row]));
    const selectedIndex = this.rows.indexOf(this.selectedRow);
    const hadFocus = this.#element.contains(document.activeElement);
    this.rows = entries.map(({ store, line }, index) => {
      const key = makeKey(store, line.id);
      const row = oldRows.get(key) ?? new LineRow(store, line.id, this.#listener);
      if (!oldRows.delete(key)) this.#observer.observe(row.element);
      row.render(line, index + 1);
      return row;
    });
    for (const { element } of oldRows.values()) {
      this.#observer.unobserve(element);
      element.remove();
    }
    let next = this.#element.firstChild;
    for (const { element } of this.rows) {
      if (element === next) next = next.nextSibling;
      else this.#element.insertBefore(element, next);
    }
    if (!this.rows.includes(this.selectedRow)) this.select(this.rows[Math.min(selectedIndex, this.rows.length - 1)]);
    if (hadFocus && !this.#element.contains(document.activeElement)) this.focus(this.selectedRow);
  }

  findRow(store, id) {
    return this.rows.find((row) => row.store === store && row.id === id);
  }

  getNeighbor(step) {
    return this.rows[this.rows.indexOf(this.selectedRow) + step];
  }

  select(row) {
    if (row === this.selectedRow) return;
    this.selectedRow?.element.classList.remove("selected");
    this.selectedRow = row ?? null;
    row?.element.classList.add("selected");
    row?.element.scrollIntoView({ block: "nearest" });
  }

  focus(row) {
    row?.input.focus({ preventScroll: true });
    row?.element.scrollIntoView({ block: "nearest" });
  }

  /** Selects the next (`step` 1) or previous (`step` -1) unsure word, in this line or another. */
  selectUnsureWord(step) {
    const start = this.rows.indexOf(this.selectedRow);
    for (let index = start; this.rows[index]; index += step) {
      const row = this.rows[index];
      const { selectionStart, selectionEnd } = row.input;
      const words = row
        .findUnsureWords()
        .filter((word) => index !== start || (step > 0 ? word.start >= selectionEnd : word.end <= selectionStart));
      const word = words.at(step > 0 ? 0 : -1);
      if (!word) continue;
      this.focus(row);
      row.input.setSelectionRange(word.start, word.end);
      return;
    }
  }
}
