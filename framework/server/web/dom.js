// Creates elements. Strings become text nodes, so no text of the user's is ever parsed as markup.

export const getElement = (id) => document.getElementById(id);

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export function createElement(name, attributes = {}, ...children) {
  return fillElement(document.createElement(name), attributes, children);
}

export function createSvgElement(name, attributes = {}) {
  return fillElement(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, []);
}

export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
