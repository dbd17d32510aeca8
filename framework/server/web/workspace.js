// Connects the stores to the views: which lines are shown, and what an edit does.
import { getJson } from "./api.js";
import { createElement, getElement } from "./dom.js";
import { History } from "./history.js";
import { LineList } from "./line_list.js";
import * as operations from "./line_operations.js";
import { showNotice } from "./notices.js";
import { PageView } from "./page_view.js";
import { ScanList } from "./scan_list.js";
import { ScanStore } from "./scan_store.js";

const SUGGESTION_COUNT = 20;
const RECOGNITION_DELAY_MS = 250;

export const reportError = (error) => showNotice(error.message);

function showMessage(...parts) {
  getElement("message").hidden = parts.length === 0;
  getElement("message").replaceChildren(...parts);
}

export class Workspace {
  history = new History();
  scanList = new ScanList();
  /** Of the scan in the page view. */
  store = null;
  /** Called after each change of what is shown. */
  onRender = () => {};
  #stores = new Map();
  /** Each is {store, id}; null while the lines of one scan are shown. */
  #suggestions = null;
  #navigationCount = 0;
  #recognitionTimers = new Map();

  lineList = new LineList({
    onSelect: (row) => this.#select(row),
    onInput: (row) =>
      this.updateLine(
        row,
        { text: row.getText(), status: row.line.status === "checked" ? "checked" : "unknown" },
        "text",
      ),
    onToggle: (row) => this.toggleChecked(row),
  });

  pageView = new PageView({
    onSelect: (id) => this.#revealLine(this.store, id),
    onReshape: (line, geometry) => {
      this.apply(this.store, operations.updateLine(line, geometry), `geometry ${line.id}`);
      this.#scheduleRecognition(this.store, line.id);
    },
    onDraw: (strip) => this.addLine(operations.addLine(this.store, strip)),
    onError: reportError,
  });

  get showsSuggestions() {
    return this.#suggestions !== null;
  }

  get canAddLines() {
    return Boolean(this.store?.page?.has_layout) && !this.showsSuggestions;
  }

  get hasUnsavedChanges() {
    return [...this.#stores.values()].some((store) => store.hasUnsavedChanges);
  }

  /** `route` is a scan's id or "suggested". `lineId` gets the focus; by default the first line that is not checked. */
  async navigate(route, lineId) {
    const navigation = ++this.#navigationCount;
    const isCurrent = () => navigation === this.#navigationCount;
    const scan = this.scanList.findScan(route) ?? this.scanList.getNeighbor(1);
    if (!scan && route !== "suggested") return showMessage("This directory holds no scans.");
    window.history.replaceState(null, "", `#${route === "suggested" ? route : scan.id}`);
    // Keys that are pressed while it loads must not reach the previous lines.
    this.lineList.render([]);
    try {
      await (route === "suggested" ? this.#loadSuggestions(isCurrent) : this.#loadScan(scan.id, isCurrent));
    } catch (error) {
      if (isCurrent()) showMessage(error.message);
    }
    if (!isCurrent()) return;
    this.#render();
    const { rows } = this.lineList;
    const row = rows.find(({ id }) => id === lineId) ?? rows.find(({ line }) => line.status !== "checked") ?? rows[0];
    if (!document.querySelector("dialog[open]")) this.lineList.focus(row);
  }

  async openNeighbor(step) {
    const scan = this.scanList.getNeighbor(step);
    if (scan) await this.navigate(scan.id);
  }

  apply(store, changes, mergeKey) {
    if (changes.length > 0) this.history.apply(store, changes, mergeKey);
    this.onRender();
  }

  updateLine(row, fields, mergeKind) {
    this.apply(row.store, operations.updateLine(row.line, fields), mergeKind && `${mergeKind} ${row.id}`);
  }

  toggleChecked(row) {
    this.updateLine(row, { status: row.line.status === "checked" ? "unknown" : "checked" });
  }

  async checkAndAdvance() {
    const row = this.lineList.selectedRow;
    if (row.line.status !== "checked") this.toggleChecked(row);
    const next = this.lineList.getNeighbor(1);
    if (next) return this.lineList.focus(next);
    if (!this.showsSuggestions) return this.openNeighbor(1);
    await row.store.refresh();
    await this.navigate("suggested");
  }

  addLine(changes) {
    this.pageView.isDrawing = false;
    this.apply(this.store, changes);
    this.#revealLine(this.store, changes[0].id);
    this.#scheduleRecognition(this.store, changes[0].id);
  }

  /** Shows the line that an entry of the history has changed. */
  async revealEntry({ store, changes }) {
    const id = changes.find(({ line }) => line)?.id;
    if (id || store !== this.store) await this.#revealLine(store, id);
  }

  async #revealLine(store, id) {
    const row = this.lineList.findRow(store, id);
    if (row) this.lineList.focus(row);
    else await this.navigate(store.id, id);
  }

  /** Reads an unchecked line again once its geometry has stopped changing. */
  #scheduleRecognition(store, id) {
    clearTimeout(this.#recognitionTimers.get(id));
    this.#recognitionTimers.set(
      id,
      setTimeout(() => {
        this.#recognitionTimers.delete(id);
        if (store.findLine(id)?.status === "unchecked") store.recognize([id]).catch(reportError);
      }, RECOGNITION_DELAY_MS),
    );
  }

  #getStore(id) {
    if (this.#stores.has(id)) return this.#stores.get(id);
    const store = new ScanStore(id);
    store.addEventListener("change", () => (store === this.store || this.showsSuggestions) && this.#render());
    store.addEventListener("savestate", () => this.#renderSaveState());
    store.addEventListener("foreignedit", ({ detail }) => this.history.discardEntries(store, detail.ids));
    store.addEventListener("rejection", ({ detail }) => this.#reportRejection(store, detail).catch(reportError));
    this.#stores.set(id, store);
    return store;
  }

  async #reportRejection(store, { message, lines }) {
    await store.refresh().catch(() => {});
    const lostLines = lines.filter(({ id, text }) => text && store.findLine(id)?.text !== text);
    if (lostLines.length === 0) showNotice(`Not saved: ${message}.`);
    for (const { id, text, status } of lostLines) {
      const run = () =>
        store.findLine(id) && this.apply(store, operations.updateLine(store.findLine(id), { text, status }));
      showNotice(`Not saved: ${message}. Your text was:`, {
        quotation: text,
        action: store.findLine(id) && { label: "Use my text", run },
      });
    }
  }

  async #loadScan(id, isCurrent) {
    const store = this.#getStore(id);
    this.#suggestions = null;
    this.store = store;
    this.scanList.setCurrent(id);
    showMessage();
    await store.refresh();
    if (!isCurrent() || store.page.has_layout) return;
    const recognize = async () => {
      showMessage("Reading this scan…");
      await store.recognize();
      if (isCurrent()) showMessage();
    };
    if (!store.page.has_label) return recognize();
    showMessage(
      "This scan has a transcription in a file beside it. Once it is read here, training uses its lines instead.",
      createElement("button", { onclick: () => recognize().catch(reportError) }, "Read it"),
    );
  }

  async #loadSuggestions(isCurrent) {
    this.#suggestions = [];
    showMessage("Choosing lines…");
    const { lines } = await getJson("suggestions", { count: SUGGESTION_COUNT });
    const suggestions = lines.map(({ scan, id }) => ({ store: this.#getStore(scan), id }));
    await Promise.all([...new Set(suggestions.map(({ store }) => store))].map((store) => store.refresh()));
    if (!isCurrent()) return;
    this.#suggestions = suggestions;
    showMessage(
      lines.length > 0
        ? "The lines that would teach the model most, from all scans read so far."
        : "No unchecked lines are left.",
    );
  }

  #select(row) {
    this.lineList.select(row);
    this.#renderPage();
  }

  #render() {
    const { store } = this;
    this.lineList.render(
      this.showsSuggestions
        ? this.#suggestions
            .map((entry) => ({ ...entry, line: entry.store.findLine(entry.id) }))
            .filter(({ line }) => line)
        : (store?.lines ?? []).map((line) => ({ store, line })),
    );
    this.#renderPage();
  }

  #renderPage() {
    const row = this.lineList.selectedRow;
    this.store = row?.store ?? this.store;
    const name = this.scanList.findScan(this.store?.id)?.name ?? "";
    getElement("scan-name").textContent = name;
    document.title = name ? `${name} – Midad` : "Midad";
    this.scanList.setCurrent(this.store?.id);
    this.pageView.render(this.store, row?.id);
    this.onRender();
  }

  #renderSaveState() {
    const hasFailed = [...this.#stores.values()].some((store) => store.hasSaveFailed);
    const state = hasFailed ? "failed" : this.hasUnsavedChanges ? "saving" : "saved";
    getElement("save-state").dataset.state = state;
    getElement("save-state").textContent = {
      failed: "Not saved: the server does not answer. Retrying…",
      saving: "Saving…",
      saved: "Saved",
    }[state];
  }
}
