// The menu of a line's other readings.
import { getJson } from "./api.js";
import { createElement } from "./dom.js";

/** The words that `currentText` lacks are emphasised. */
function createOption(text, currentText, onclick) {
  const currentWords = new Set(currentText.split(" "));
  const parts = text
    .split(/( )/)
    .map((word) => (word === " " || currentWords.has(word) ? word : createElement("strong", {}, word)));
  return createElement("div", { role: "option", onclick }, ...parts);
}

/** Calls `onChoose(text)` if the user chooses one. */
export async function showAlternatives(row, onChoose) {
  const createStatus = (text) => createElement("p", { dir: "ltr" }, text);
  const menu = createElement("div", { id: "alternatives", role: "listbox", tabindex: -1 }, createStatus("Reading…"));
  let texts = [];
  let selectedIndex = 0;
  const closeMenu = (text) => {
    row.input.focus();
    if (text !== undefined) onChoose(text);
  };
  const selectOption = (index) => {
    selectedIndex = (index + texts.length) % texts.length;
    [...menu.children].forEach((option, other) => (option.ariaSelected = other === selectedIndex));
  };
  menu.addEventListener("blur", () => queueMicrotask(() => menu.remove()));
  menu.addEventListener("keydown", (event) => {
    event.stopPropagation();
    event.preventDefault();
    if (event.key === "Escape" || event.key === "F2") closeMenu();
    if (event.key === "Enter") closeMenu(texts[selectedIndex]);
    if (event.key === "ArrowDown" && texts.length > 0) selectOption(selectedIndex + 1);
    if (event.key === "ArrowUp" && texts.length > 0) selectOption(selectedIndex - 1);
  });
  row.textBox.append(menu);
  menu.focus();

  try {
    const currentText = row.getText();
    const answer = await getJson(`scans/${row.store.id}/alternatives`, { line: row.id });
    texts = answer.texts.filter((text) => text !== currentText);
    menu.replaceChildren(...texts.map((text) => createOption(text, currentText, () => closeMenu(text))));
    if (texts.length > 0) selectOption(0);
    else menu.append(createStatus("The model has no other reading of this line."));
    menu.scrollIntoView({ block: "nearest" });
  } catch (error) {
    menu.replaceChildren(createStatus(error.message));
  }
}
