// The lines of one scan, and the queue of changes that the server has not acknowledged.
//
// A change is {id, line, previousId, isRestore}. A null `line` deletes it. `previousId` places it after that line, or
// first if it is empty. `isRestore` also brings back the element that `line.source` holds.
import { getJson, postJson } from "./api.js";
import { detectDirection } from "./text.js";

const RETRY_DELAY_MS = 1000;

/** Applies `change` to the array `lines`, and returns the change that reverts it. */
function applyChange(lines, { id, line, previousId }) {
  const index = lines.findIndex((other) => other.id === id);
  const inverse = { id, line: lines[index] ?? null, isRestore: true };
  if (index >= 0 && line && previousId === undefined) {
    lines[index] = line;
    return inverse;
  }
  if (index >= 0) {
    inverse.previousId = lines[index - 1]?.id ?? "";
    lines.splice(index, 1);
  }
  if (line) lines.splice(lines.findIndex((other) => other.id === previousId) + 1, 0, line);
  return inverse;
}

const describeGeometry = (line) => JSON.stringify([line.baseline, line.polygon]);

/** Whether someone changed what the user sees of a line. A new reading of an unchecked line does not count. */
function isForeignEdit(before, after) {
  if (!before || !after || describeGeometry(before) !== describeGeometry(after)) return true;
  if (before.status === "unchecked" && after.status === "unchecked") return false;
  return before.text !== after.text || before.status !== after.status;
}

/** Dispatches "change", "savestate", "foreignedit" ({ids}) and "rejection" ({message, lines}). */
export class ScanStore extends EventTarget {
  lines = [];
  /** The server's description of the scan; null until it is loaded. */
  page = null;
  hasSaveFailed = false;
  /** By id, the server's version of each line that the user's changes are based on. */
  #savedLines = new Map();
  /** Lines whose element changed in other ways than by their own changes, so that an earlier `source` is outdated. */
  #outdatedSourceIds = new Set();
  /** Lists of changes, each saved as a whole. The first is being sent. */
  #queue = [];
  #saving = Promise.resolve();
  #updateCount = 0;

  constructor(id) {
    super();
    this.id = id;
  }

  get hasUnsavedChanges() {
    return this.#queue.length > 0;
  }

  findLine(id) {
    return this.lines.find((line) => line.id === id);
  }

  getDirection(line) {
    return detectDirection(line.text) ?? detectDirection(this.lines.map(({ text }) => text).join("")) ?? "ltr";
  }

  /** Loads the file if it has changed. */
  async refresh() {
    await this.#saving;
    const updateCount = this.#updateCount;
    const page = await getJson(`scans/${this.id}`, this.page ? { version: this.page.version } : {});
    if (updateCount === this.#updateCount && page.lines) this.#reconcile(page);
  }

  /** Reads a scan that has no layout, or else the lines `lineIds` again. */
  async recognize(lineIds = []) {
    await this.#saving;
    await postJson(`scans/${this.id}/recognition`, { lines: lineIds });
    await this.refresh();
  }

  /** Applies `changes` at once, starts saving them, and returns the changes that revert them. */
  apply(changes) {
    const inverses = changes.map((change) => applyChange(this.lines, change));
    const batch = changes.map((change, index) => ({ ...change, expectedPreviousId: inverses[index].previousId }));
    const isUpdate = (other) =>
      other.length === 1 &&
      other[0].id === batch[0].id &&
      other[0].line &&
      other[0].previousId === undefined &&
      !other[0].isRestore;
    if (this.#queue.length > 1 && isUpdate(batch) && isUpdate(this.#queue.at(-1))) this.#queue.pop();
    ++this.#updateCount;
    if (this.#queue.push(batch) === 1) this.#saving = this.#saveQueue();
    this.#notify("change");
    this.#notify("savestate");
    return inverses.reverse();
  }

  #notify(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }

  #encodeChange({ id, line, previousId, expectedPreviousId, isRestore }) {
    const expected = this.#savedLines.get(id) ?? null;
    const sendsSource = isRestore && !(expected && this.#outdatedSourceIds.has(id));
    return {
      id,
      expected,
      line: line && { ...line, source: sendsSource ? line.source : undefined },
      previous_id: previousId,
      expected_previous_id: expectedPreviousId,
    };
  }

  async #saveQueue() {
    while (this.hasUnsavedChanges) {
      const [batch] = this.#queue;
      try {
        const changes = batch.map((change) => this.#encodeChange(change));
        const page = await postJson(`scans/${this.id}/changes`, { changes });
        this.#queue.shift();
        this.hasSaveFailed = false;
        this.#reconcile(page, new Set(batch.map(({ id }) => id)));
      } catch (error) {
        this.hasSaveFailed = error.status === 0 || error.status === 429 || error.status === 503;
        if (!this.hasSaveFailed) this.#reject(batch, error.message);
      }
      this.#notify("savestate");
      if (this.hasSaveFailed) await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
    }
  }

  /** Drops `batch` and the queued changes that build on it. */
  #reject(batch, message) {
    const ids = new Set(batch.map(({ id }) => id));
    this.#queue = this.#queue.filter((other) => {
      if (!other.some(({ id, previousId }) => ids.has(id) || ids.has(previousId))) return true;
      for (const { id } of other) ids.add(id);
      return false;
    });
    const lines = this.lines.filter(({ id }) => ids.has(id));
    this.#notify("foreignedit", { ids });
    this.#reconcile(this.page);
    this.#notify("rejection", { message, lines });
  }

  #reconcile(page, acknowledgedIds = new Set()) {
    const pendingChanges = this.#queue.flat();
    const serverLines = new Map(page.lines.map((line) => [line.id, line]));
    const foreignIds = new Set();
    for (const id of new Set([...this.#savedLines.keys(), ...serverLines.keys()])) {
      const [before, after] = [this.#savedLines.get(id), serverLines.get(id)];
      if (!acknowledgedIds.has(id)) {
        // A pending change keeps its base, so that the server detects the conflict.
        if (before?.source === after?.source || pendingChanges.some((change) => change.id === id)) continue;
        if (isForeignEdit(before, after)) foreignIds.add(id);
        else if (before.text === after.text) this.#outdatedSourceIds.add(id);
      }
      if (after) this.#savedLines.set(id, after);
      else this.#savedLines.delete(id);
    }
    ++this.#updateCount;
    this.page = page;
    this.lines = [...page.lines];
    for (const change of pendingChanges) applyChange(this.lines, change);
    if (foreignIds.size > 0) this.#notify("foreignedit", { ids: foreignIds });
    this.#notify("change");
  }
}
