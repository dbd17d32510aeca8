// Binds commands (commands.js) to their keys and buttons, and lists them in the help dialog.
import { createElement, getElement } from "./dom.js";

const KEY_LABELS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc", Plus: "+" };

/** As "Ctrl+Shift+Z". A letter of another script is named after its key, so that shortcuts work on any layout. */
function describeKey(event) {
  const isLatin = /^[a-z]$/i.test(event.key);
  const letter = isLatin ? event.key.toUpperCase() : event.key.charCodeAt(0) > 127 && event.code.match(/^Key(.)$/)?.[1];
  const isSymbol = !letter && event.key.length === 1;
  const name = letter || (event.key === "+" ? "Plus" : event.key);
  const modifiers = [
    (event.ctrlKey || event.metaKey) && "Ctrl",
    event.altKey && "Alt",
    event.shiftKey && !isSymbol && "Shift",
  ];
  return [...modifiers.filter(Boolean), name].join("+");
}

const formatKey = (key) =>
  key
    .split("+")
    .map((part) => KEY_LABELS[part] ?? part)
    .join("+");

function getFocusScope() {
  if (document.activeElement.matches(".line textarea")) return "text";
  if (document.activeElement.matches("input")) return "input";
  return document.activeElement.id === "page" ? "page" : "other";
}

function fillHelpDialog(commands) {
  const groups = Map.groupBy(
    Object.values(commands).filter(({ help }) => help),
    ({ group }) => group,
  );
  for (const [group, members] of groups) {
    const rows = members.flatMap(({ keys, help, keyLabel }) => [
      createElement("dt", {}, createElement("kbd", {}, keyLabel ?? formatKey(keys[0]))),
      createElement("dd", {}, help),
    ]);
    getElement("key-groups").append(
      createElement("section", {}, createElement("h3", {}, group), createElement("dl", {}, ...rows)),
    );
  }
}

/** Returns the function that updates the buttons' states. `onError` receives what a command throws. */
export function bindCommands(commands, onError) {
  const buttons = [...document.querySelectorAll("[data-command]")].map((button) => [
    button,
    commands[button.dataset.command],
  ]);
  const updateButtons = () => {
    for (const [button, { isEnabled, isActive }] of buttons) {
      button.disabled = isEnabled ? !isEnabled() : false;
      if (isActive) button.ariaPressed = isActive();
    }
  };
  const runCommand = async ({ run, isEnabled }, key) => {
    try {
      if (!isEnabled || isEnabled()) await run(key);
    } catch (error) {
      onError(error);
    }
    updateButtons();
  };

  for (const [button, command] of buttons) {
    button.title = `${command.help} (${formatKey(command.keys[0])})`;
    // The text keeps the focus and its cursor.
    button.addEventListener("mousedown", (event) => event.preventDefault());
    button.addEventListener("click", () => runCommand(command));
  }
  document.addEventListener("keydown", (event) => {
    if (event.isComposing || !event.key || document.querySelector("dialog[open]")) return;
    const key = describeKey(event);
    const command = Object.values(commands).find(
      ({ keys, scopes }) => keys.includes(key) && (scopes?.includes(getFocusScope()) ?? true),
    );
    if (!command) return;
    event.preventDefault();
    runCommand(command, key);
  });
  fillHelpDialog(commands);
  return updateButtons;
}
