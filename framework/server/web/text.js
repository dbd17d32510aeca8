// The direction of a text, and the positions of its words.

const RTL_LETTER = /[\p{L}&&[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]]/gv;
const MIN_SURE_CONFIDENCE = 0.8;

/** The direction of most of the letters of `text`, or undefined if it has none. */
export function detectDirection(text) {
  const letterCount = text.match(/\p{L}/gu)?.length;
  if (letterCount) return 2 * (text.match(RTL_LETTER)?.length ?? 0) > letterCount ? "rtl" : "ltr";
}

/** The words of `line.words` that `line.text` still has, each with its `start` and `end` in the text. */
export function locateWords({ text, words }) {
  const located = [];
  let position = 0;
  for (const word of words) {
    const start = word.text ? ` ${text} `.indexOf(` ${word.text} `, position) : -1;
    if (start < 0) continue;
    position = start + word.text.length;
    located.push({ ...word, start, end: position });
  }
  return located;
}

export function findUnsureWords(line) {
  return line.status === "checked" ? [] : locateWords(line).filter((word) => word.confidence < MIN_SURE_CONFIDENCE);
}
