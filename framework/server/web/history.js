// Undo and redo, across scans.

const MERGE_INTERVAL_MS = 1500;

export class History {
  /** Entries are {store, changes}. */
  #undoStack = [];
  #redoStack = [];
  #lastMerge = {};

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  get canRedo() {
    return this.#redoStack.length > 0;
  }

  /** Changes in quick succession with the same `mergeKey`, such as keystrokes in one line, are undone together. */
  apply(store, changes, mergeKey) {
    const last = this.#lastMerge;
    const isMerged =
      mergeKey && last.key === mergeKey && last.store === store && Date.now() - last.time < MERGE_INTERVAL_MS;
    this.#lastMerge = { key: mergeKey, store, time: Date.now() };
    this.#redoStack = [];
    const inverses = store.apply(changes);
    if (!isMerged) this.#undoStack.push({ store, changes: inverses });
  }

  /** Returns the entry that was applied, if there was one. */
  undo() {
    return this.#transferEntry(this.#undoStack, this.#redoStack);
  }

  redo() {
    return this.#transferEntry(this.#redoStack, this.#undoStack);
  }

  /** Discards the entries that would overwrite another's edit of the lines `ids`, and those that depend on them. */
  discardEntries(store, ids) {
    this.#lastMerge = {};
    for (const stack of [this.#undoStack, this.#redoStack]) {
      const affectedIds = new Set(ids);
      for (let index = stack.length - 1; index >= 0; --index) {
        const entry = stack[index];
        if (entry.store !== store || !entry.changes.some(({ id }) => affectedIds.has(id))) continue;
        for (const { id } of entry.changes) affectedIds.add(id);
        stack.splice(index, 1);
      }
    }
  }

  #transferEntry(source, target) {
    const entry = source.pop();
    this.#lastMerge = {};
    if (entry) target.push({ store: entry.store, changes: entry.store.apply(entry.changes) });
    return entry;
  }
}
