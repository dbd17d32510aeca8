// Messages above the lines, which stay until they are dismissed.
import { createElement, getElement } from "./dom.js";

/** `quotation` is a text of the user's. `action` is {label, run}. Replaces a notice with the same text. */
export function showNotice(message, { quotation, action } = {}) {
  const text = createElement("p", {}, message, ...(quotation ? [createElement("bdi", {}, quotation)] : []));
  const notice = createElement("div", { class: "notice" }, text);
  for (const { label, run } of [...(action ? [action] : []), { label: "Dismiss", run() {} }]) {
    const onclick = () => {
      notice.remove();
      run();
    };
    notice.append(createElement("button", { onclick }, label));
  }
  const notices = getElement("notices");
  [...notices.children].find((other) => other.textContent === notice.textContent)?.remove();
  notices.append(notice);
}
