// One line in the list: its image above its editable text.
import { createElement } from "./dom.js";
import { computeCrop, drawCrop, loadImage } from "./images.js";
import { findUnsureWords } from "./text.js";

const STATUS_TITLES = {
  unchecked: "Not checked",
  corrected: "Has text, but is not marked as checked",
  checked: "Checked",
};

export class LineRow {
  #isVisible = false;
  #shownLine;
  #stripKey;
  #pendingCrop;

  /** `listener` has onSelect(row), onInput(row) and onToggle(row). */
  constructor(store, id, listener) {
    this.store = store;
    this.id = id;
    this.number = createElement("span", { class: "number" });
    this.canvas = createElement("canvas", { width: 0, height: 0 });
    this.highlights = createElement("div", { class: "highlights", "aria-hidden": true });
    this.input = createElement("textarea", {
      rows: 1,
      spellcheck: false,
      autocapitalize: "off",
      autocorrect: "off",
      onfocus: () => listener.onSelect(this),
      oninput: () => listener.onInput(this),
    });
    this.status = createElement(
      "button",
      { class: "status", tabindex: -1, onclick: () => listener.onToggle(this) },
      "✓",
    );
    this.imageBox = createElement("div", { class: "image", onclick: () => this.input.focus() }, this.canvas);
    this.textBox = createElement("div", { class: "text" }, this.highlights, this.input);
    this.element = createElement("li", { class: "line" }, this.number, this.imageBox, this.textBox, this.status);
  }

  get line() {
    return this.store.findLine(this.id);
  }

  /** The text that the user has entered. Pasted line breaks and tabs become spaces. */
  getText() {
    return this.input.value.replace(/[\x00-\x1f\ufffe\uffff]/g, " ").toWellFormed();
  }

  render(line, number) {
    const shown = this.#shownLine;
    if (this.number.textContent !== String(number)) {
      this.number.textContent = number;
      this.input.ariaLabel = `Line ${number}`;
    }
    if (
      shown === line ||
      (line.source &&
        shown?.source === line.source &&
        shown.text === line.text &&
        shown.status === line.status &&
        JSON.stringify(line.strip) === this.#stripKey)
    )
      return;
    this.#shownLine = line;
    // The file has single spaces, but a space that was just typed must stay.
    const collapseSpaces = (text) => text.replace(/ +/g, " ").replace(/^ | $/g, "");
    if (collapseSpaces(this.getText()) !== collapseSpaces(line.text)) this.input.value = line.text;
    else if (this.getText() !== this.input.value) this.input.value = this.getText();
    // Tab searches from the cursor, so it starts before the first word.
    if (shown?.text !== line.text && document.activeElement !== this.input) this.input.setSelectionRange(0, 0);
    const status = line.status !== "unknown" ? line.status : line.text ? "corrected" : "unchecked";
    this.element.dataset.status = status;
    this.status.title = this.status.ariaLabel = STATUS_TITLES[status];
    this.textBox.dir = this.imageBox.dir = this.store.getDirection(line);
    this.#renderHighlights();
    this.#renderImage(line.strip);
  }

  findUnsureWords() {
    return findUnsureWords({ ...this.#shownLine, text: this.input.value });
  }

  setVisible(isVisible) {
    this.#isVisible = isVisible;
    this.#drawPendingCrop();
  }

  #renderHighlights() {
    const text = this.input.value;
    let position = 0;
    const parts = this.findUnsureWords().flatMap(({ start, end }) => {
      const before = text.slice(position, start);
      position = end;
      return [before, createElement("mark", {}, text.slice(start, end))];
    });
    this.highlights.replaceChildren(...parts, text.slice(position));
  }

  #renderImage(strip) {
    const key = JSON.stringify(strip);
    if (key === this.#stripKey) return;
    this.#stripKey = key;
    this.canvas.hidden = !strip;
    this.#pendingCrop = strip && computeCrop(strip);
    if (!strip) return;
    const { width, height } = this.#pendingCrop;
    Object.assign(this.canvas.style, { width: `${width}px`, aspectRatio: `${width} / ${height}` });
    this.#drawPendingCrop();
  }

  async #drawPendingCrop() {
    if (!this.#isVisible || !this.#pendingCrop) return;
    // The page view reports an image that cannot be loaded.
    const image = await loadImage(this.store.id).catch(() => null);
    if (!image || !this.#pendingCrop) return;
    drawCrop(this.canvas, image, this.store.page, this.#pendingCrop);
    this.#pendingCrop = null;
  }
}
