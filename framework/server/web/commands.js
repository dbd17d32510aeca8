// All that the keys and buttons do. A command has `keys`, `run(key)`, and optionally `help`, `isEnabled()`,
// `isActive()` and `scopes`: where the focus must be for its keys.
import { showAlternatives } from "./alternatives.js";
import { getElement } from "./dom.js";
import * as operations from "./line_operations.js";

const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_STEP = 1.4;

function makeGroup(group, defaults, commands) {
  return Object.fromEntries(
    Object.entries(commands).map(([name, command]) => [name, { group, ...defaults, ...command }]),
  );
}

function makeTextCommands(workspace) {
  const { lineList } = workspace;
  const focusNeighbor = (step) => lineList.focus(lineList.getNeighbor(step));
  const chooseAlternative = (row) =>
    showAlternatives(row, (text) => workspace.updateLine(row, { text, status: "unknown", words: [] }));
  return makeGroup(
    "In a line's text",
    { scopes: ["text"] },
    {
      checkLine: { keys: ["Enter"], help: "Mark as checked and go on", run: () => workspace.checkAndAdvance() },
      toggleChecked: {
        keys: ["Shift+Enter"],
        help: "Add or remove the mark",
        run: () => workspace.toggleChecked(lineList.selectedRow),
      },
      nextLine: { keys: ["ArrowDown"], keyLabel: "↓ ↑", help: "Next or previous line", run: () => focusNeighbor(1) },
      previousLine: { keys: ["ArrowUp"], run: () => focusNeighbor(-1) },
      nextUnsureWord: {
        keys: ["Tab"],
        help: "Next unsure word; with Shift, previous",
        run: () => lineList.selectUnsureWord(1),
      },
      previousUnsureWord: { keys: ["Shift+Tab"], run: () => lineList.selectUnsureWord(-1) },
      showAlternatives: {
        keys: ["F2"],
        help: "Other readings of the line",
        run: () => chooseAlternative(lineList.selectedRow),
      },
      focusPage: { keys: ["Escape"], help: "Go to the page image", run: () => workspace.pageView.element.focus() },
    },
  );
}

function makeLineCommands(workspace) {
  const { lineList, history } = workspace;
  const applyToLine = (operation) => () => {
    const { store, line, input } = lineList.selectedRow;
    workspace.apply(store, operation(store, line, input.selectionStart));
    lineList.selectedRow?.element.scrollIntoView({ block: "nearest" });
  };
  const canRestructure = () => Boolean(lineList.selectedRow) && !workspace.showsSuggestions;
  return makeGroup(
    "Lines",
    { scopes: ["text", "page", "other"], isEnabled: canRestructure },
    {
      splitLine: { keys: ["Ctrl+Enter"], help: "Split the line at the cursor", run: applyToLine(operations.splitLine) },
      joinLines: { keys: ["Ctrl+J"], help: "Join with the next line", run: applyToLine(operations.joinLines) },
      addLineBelow: {
        keys: ["Ctrl+I"],
        help: "Insert a line below",
        isEnabled: () => workspace.canAddLines,
        run: () => workspace.addLine(operations.addLineBelow(workspace.store, lineList.selectedRow?.line)),
      },
      deleteLine: {
        keys: ["Ctrl+D"],
        help: "Delete the line",
        isEnabled: () => Boolean(lineList.selectedRow),
        run: applyToLine((_, line) => operations.deleteLine(line)),
      },
      moveLineUp: {
        keys: ["Alt+ArrowUp"],
        help: "Earlier in the reading order",
        run: applyToLine((store, line) => operations.reorderLine(store, line, -1)),
      },
      moveLineDown: {
        keys: ["Alt+ArrowDown"],
        help: "Later in the reading order",
        run: applyToLine((store, line) => operations.reorderLine(store, line, 1)),
      },
      undo: {
        keys: ["Ctrl+Z"],
        help: "Undo",
        isEnabled: () => history.canUndo,
        run: () => workspace.revealEntry(history.undo()),
      },
      redo: {
        keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
        help: "Redo",
        isEnabled: () => history.canRedo,
        run: () => workspace.revealEntry(history.redo()),
      },
    },
  );
}

function makePageCommands({ pageView, lineList }, canDraw) {
  const makeNudgeCommand = (modifier, help, horizontalHandle, verticalHandle) => ({
    keys: Object.keys(ARROW_DIRECTIONS).map((arrow) => modifier + arrow),
    keyLabel: `${modifier}Arrows`,
    help,
    run(key) {
      const direction = ARROW_DIRECTIONS[key.slice(modifier.length)];
      pageView.nudge(direction[0] ? horizontalHandle : verticalHandle, direction);
    },
  });
  const focusText = () => {
    pageView.isDrawing = false;
    lineList.focus(lineList.selectedRow);
  };
  return makeGroup(
    "On the page image",
    { scopes: ["page"] },
    {
      moveLine: makeNudgeCommand("", "Move the line"),
      moveRightAndTop: makeNudgeCommand("Shift+", "Move its right end or its top", "end", "top"),
      moveLeftAndBottom: makeNudgeCommand("Ctrl+", "Move its left end or its bottom", "start", "bottom"),
      toggleDrawing: {
        keys: ["D"],
        help: "Draw a line by dragging along its baseline",
        isEnabled: canDraw,
        isActive: () => pageView.isDrawing,
        run: () => (pageView.isDrawing = !pageView.isDrawing),
      },
      zoomIn: {
        keys: ["Plus", "="],
        help: "Zoom in, as does Ctrl with the wheel",
        run: () => pageView.viewport.zoom(ZOOM_STEP),
      },
      zoomOut: { keys: ["-"], help: "Zoom out", run: () => pageView.viewport.zoom(1 / ZOOM_STEP) },
      fitPage: { keys: ["0"], help: "Fit the page's width", run: () => pageView.viewport.fit() },
      focusText: { keys: ["Enter", "Escape"], help: "Go back to the text", run: focusText },
      leaveControl: { keys: ["Escape"], scopes: ["input", "other"], run: focusText },
    },
  );
}

function makeGlobalCommands(workspace) {
  const showDialog = (id) => () => getElement(id).showModal();
  return makeGroup(
    "Anywhere",
    {},
    {
      nextScan: {
        keys: ["PageDown"],
        keyLabel: "PageDown PageUp",
        help: "Next or previous scan",
        run: () => workspace.openNeighbor(1),
      },
      previousScan: { keys: ["PageUp"], run: () => workspace.openNeighbor(-1) },
      findScan: { keys: ["Ctrl+K"], help: "Find a scan", run: () => getElement("scan-filter").select() },
      showSuggestions: {
        keys: ["Ctrl+G"],
        help: "The lines that would teach the model most",
        isActive: () => workspace.showsSuggestions,
        run: () => workspace.navigate("suggested"),
      },
      showScanLines: {
        keys: ["Ctrl+B"],
        help: "All lines of this scan",
        isActive: () => !workspace.showsSuggestions,
        run: () => workspace.navigate(workspace.store?.id ?? "", workspace.lineList.selectedRow?.id),
      },
      showTraining: { keys: ["Ctrl+M"], help: "Train the model", run: showDialog("training-dialog") },
      showExport: { keys: ["Ctrl+E"], help: "Export", run: showDialog("export-dialog") },
      showHelp: { keys: ["F1"], help: "List the keys", run: showDialog("help-dialog") },
    },
  );
}

export function makeCommands(workspace) {
  return {
    ...makeTextCommands(workspace),
    ...makeLineCommands(workspace),
    ...makePageCommands(workspace, () => workspace.canAddLines),
    ...makeGlobalCommands(workspace),
  };
}
