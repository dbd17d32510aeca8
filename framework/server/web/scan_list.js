// The list of scans with their progress. Only the rows in view exist, so its cost does not depend on its length.
import { getJson } from "./api.js";
import { createElement, getElement } from "./dom.js";

const ROW_HEIGHT_PIXELS = 50;

function describeProgress(progress) {
  if (!progress) return "";
  if (progress.error) return "cannot be read";
  return progress.has_layout ? `${progress.checked_count} / ${progress.line_count}` : "not read yet";
}

export class ScanList {
  /** Each is {id, name}. */
  #scans = [];
  #matches = [];
  #currentId = null;
  #progressById = new Map();
  #rowsById = new Map();
  #isLoadingProgress = false;
  #viewport = getElement("scan-viewport");
  #filter = getElement("scan-filter");

  constructor() {
    this.#viewport.addEventListener("scroll", () => this.refresh());
    new ResizeObserver(() => this.refresh()).observe(this.#viewport);
    this.#filter.addEventListener("input", () => this.setScans(this.#scans));
    this.#filter.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && this.#matches.length > 0) location.hash = this.#matches[0].id;
    });
  }

  setScans(scans) {
    const fold = (text) => text.normalize().toLowerCase();
    const query = fold(this.#filter.value);
    this.#scans = scans;
    this.#matches = query ? scans.filter(({ name }) => fold(name).includes(query)) : scans;
    getElement("scan-rows").style.height = `${this.#matches.length * ROW_HEIGHT_PIXELS}px`;
    this.refresh();
  }

  findScan(id) {
    return this.#scans.find((scan) => scan.id === id);
  }

  /** Among the scans that match the filter. */
  getNeighbor(step) {
    return this.#matches[this.#matches.findIndex(({ id }) => id === this.#currentId) + step];
  }

  setCurrent(id) {
    if (id === this.#currentId) return;
    this.#currentId = id;
    const top = this.#matches.findIndex((scan) => scan.id === id) * ROW_HEIGHT_PIXELS;
    const { scrollTop, clientHeight } = this.#viewport;
    if (top >= 0) this.#viewport.scrollTop = Math.min(Math.max(scrollTop, top + ROW_HEIGHT_PIXELS - clientHeight), top);
    this.#render();
  }

  /** Renders the rows in view, and loads their progress. */
  async refresh() {
    this.#render();
    const ids = [...this.#rowsById.keys()];
    if (this.#isLoadingProgress || ids.length === 0) return;
    this.#isLoadingProgress = true;
    // The status in the header reports a server that does not answer.
    const answer = await getJson("progress", { scans: ids.join(",") }).catch(() => null);
    this.#isLoadingProgress = false;
    answer?.scans.forEach((progress, index) => this.#progressById.set(ids[index], progress));
    this.#render();
  }

  #render() {
    const first = Math.floor(this.#viewport.scrollTop / ROW_HEIGHT_PIXELS);
    const scans = this.#matches.slice(first, first + Math.ceil(this.#viewport.clientHeight / ROW_HEIGHT_PIXELS) + 1);
    for (const [id, row] of this.#rowsById) {
      if (scans.some((scan) => scan.id === id)) continue;
      row.remove();
      this.#rowsById.delete(id);
    }
    scans.forEach(({ id, name }, index) => {
      if (!this.#rowsById.has(id)) {
        const row = createElement(
          "a",
          { class: "scan", href: `#${id}`, tabindex: -1 },
          createElement("bdi", { class: "name", dir: "ltr" }, name),
          createElement("span", { class: "bar" }),
          createElement("span", { class: "count" }),
        );
        this.#rowsById.set(id, getElement("scan-rows").appendChild(row));
      }
      const row = this.#rowsById.get(id);
      const progress = this.#progressById.get(id);
      row.style.top = `${(first + index) * ROW_HEIGHT_PIXELS}px`;
      row.style.setProperty(
        "--done",
        `${progress?.line_count ? (100 * progress.checked_count) / progress.line_count : 0}%`,
      );
      row.ariaCurrent = id === this.#currentId;
      row.title = progress?.error ?? name;
      row.lastChild.textContent = describeProgress(progress);
    });
  }
}
